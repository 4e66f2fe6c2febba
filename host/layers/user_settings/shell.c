#include "host/layers/user_settings/shell.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/base/text/pattern.h"
#include "host/layers/user_settings/logins.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/removal.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/places.h"
#include "runtime/system/system.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_VERSION = 1, VARIABLE_BYTES_MAX = 16 * 1024, FOLDERS_MAX = 256 };

/* Both lists are in lower case, and fit a name in any case, as npm's variables do. */
static const char passed[] =
    "git_author_name|git_author_email|git_committer_name|git_committer_email|"
    "npm_config_*registry|pnpm_config_*registry|yarn_registry|yarn_npm_registry_server|"
    "bun_config_registry|corepack_npm_registry|pip_*index_url|pip_no_index|pip_find_links|"
    "pip_trusted_host|uv_index|uv_*index_url|uv_default_index|uv_index_strategy|pdm_pypi_url|"
    "cargo_registries_*_index|cargo_registry_default|goproxy|goprivate|gonoproxy|gosumdb|gonosumdb|"
    "gotoolchain|rustup_home|rustup_toolchain|java_home|cc|cxx|cflags|cxxflags|cppflags|ldflags|"
    "pkg_config_path|cmake_build_type|cmake_generator|rustflags|goflags|goos|goarch|cgo_enabled|"
    "source_date_epoch|npm_config_ignore_scripts|npm_config_save_exact|npm_config_legacy_peer_deps|"
    "pip_constraint|pip_require_virtualenv";

static const char locating[] =
    "path|xdg_config_home|xdg_data_home|git_config_global|npm_config_userconfig|pip_config_file|"
    "uv_config_file|cargo_home|goenv|gradle_user_home|condarc|pnpm_home|npm_config_store_dir|"
    "pnpm_config_store_dir";

static bool is_listed(const char *patterns, const char *variable)
{
    char *const name = text_format("%.*s", (int)strcspn(variable, "="), variable);
    for (char *letter = name; *letter != '\0'; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    const bool listed =
        variable[strlen(name)] == '=' && pattern_word_matches(bytes_of_text(patterns), name);
    free(name);
    return listed;
}

bool shell_variable_is_passed(const char *variable)
{
    return is_listed(passed, variable);
}

char *shell_state_path(const char *root, const char *name)
{
    char *const entry = folders_state_entry("user-settings", root);
    char *const path = text_format("%s%s%s", entry, name != NULL ? "/" : "", name ? name : "");
    free(entry);
    return path;
}

static struct strings own_variables(void)
{
    struct strings variables = {0};
    for (char *const *variable = environ; *variable != NULL; variable++) {
        if ((is_listed(passed, *variable) || is_listed(locating, *variable)) &&
            strlen(*variable) <= VARIABLE_BYTES_MAX) {
            strings_take(&variables, logins_remove_from_urls(*variable, NULL));
        }
    }
    return variables;
}

bool shell_record(const char *root)
{
    struct strings variables = own_variables();
    json_t *const record =
        json_pack("{s:i,s:o}", "version", RECORD_VERSION, "variables", value_of_texts(&variables));
    char *const text = value_as_file(record, 2);
    char *const folder = shell_state_path(root, NULL);
    char *const path = shell_state_path(root, "shell.json");
    const bool saved =
        io_make_folders(folder, 0700) && locked_file_publish(path, bytes_of_text(text));
    if (!saved) {
        log_error("%s: cannot record your PATH: %s; make room there or correct the permissions, "
                  "and run `sonbal init` again",
                  path, strerror(errno));
    }
    free(path);
    free(folder);
    free(text);
    json_decref(record);
    strings_free(&variables);
    return saved;
}

struct strings shell_split_path(const char *path)
{
    struct strings found = {0};
    char *const copy = memory_copy_text(path != NULL ? path : "");
    char *rest = copy;
    for (char *item = NULL; found.count < FOLDERS_MAX && (item = strsep(&rest, ":")) != NULL;) {
        char *const folder = folders_expand(item);
        for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/'; length--) {
            folder[length - 1] = '\0';
        }
        strings_add_once(&found, folder[0] == '/' ? folder : NULL);
        free(folder);
    }
    free(copy);
    return found;
}

/* A client's own PATH is often only the system's, which must not displace the shell's folders. */
static char *join_paths(const char *own, const char *recorded)
{
    struct strings own_folders = shell_split_path(own);
    struct strings recorded_folders = shell_split_path(recorded);
    struct buffer path = {0};
    for (size_t index = 0; index < own_folders.count; index++) {
        const char *const folder = own_folders.items[index];
        if (!strings_contain(&recorded_folders, folder) && !place_is_system(folder)) {
            buffer_printf(&path, "%s:", folder);
        }
    }
    buffer_append_text(&path, recorded);
    strings_free(&recorded_folders);
    strings_free(&own_folders);
    return path.data;
}

struct strings shell_variables(const char *root)
{
    struct strings variables = {0};
    char *const file = shell_state_path(root, "shell.json");
    struct document record;
    document_load(&record, file);
    const json_t *const list = json_object_get(record.root, "variables");
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *const variable = value_text(json_array_get(list, index));
        if (variable != NULL && strchr(variable, '=') != NULL) {
            strings_add(&variables, variable);
        }
    }
    const char *const recorded = shell_value(&variables, "PATH");
    char *const path = recorded[0] != '\0' ? join_paths(getenv("PATH"), recorded) : NULL;
    struct strings own = own_variables();
    environment_apply(&variables, &own);
    if (path != NULL) {
        environment_set(&variables, "PATH", path);
    }
    strings_free(&own);
    free(path);
    document_free(&record);
    free(file);
    return variables;
}

const char *shell_value(const struct strings *variables, const char *name)
{
    const char *const value =
        variables->count > 0 ? environment_value(variables->items, name) : NULL;
    return value != NULL ? value : "";
}

char *shell_folder(const struct strings *variables, const char *name, const char *fallback)
{
    for (size_t index = 0; name != NULL && index < variables->count; index++) {
        const char *const variable = variables->items[index];
        if (strncasecmp(variable, name, strlen(name)) == 0 &&
            text_starts_with(variable + strlen(name), "=/")) {
            return memory_copy_text(variable + strlen(name) + 1);
        }
    }
    return text_format("%s/%s", folders()->home, fallback);
}

bool shell_forget(const char *root)
{
    char *const folder = shell_state_path(root, NULL);
    const bool gone = io_is_missing(folder) || removal_remove(AT_FDCWD, folder);
    if (!gone) {
        log_error("%s: cannot remove it: %s; remove it by hand", folder, strerror(errno));
    }
    free(folder);
    return gone;
}
