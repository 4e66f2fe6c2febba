#include "host/base/config/folders.h"

#include "host/base/config/folder_search.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/homes.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct folders found;

/* A variable that is empty counts as unset. */
static const char *variable(const char *name)
{
    const char *const value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static void find_user(void)
{
    const struct passwd *const entry = getpwuid(geteuid());
    const char *const home = variable("HOME");
    found.user = entry != NULL ? memory_copy_text(entry->pw_name)
                               : text_format("%lu", (unsigned long)geteuid());
    found.home = memory_copy_text(home != NULL && home[0] == '/' ? home
                                  : entry != NULL                ? entry->pw_dir
                                                                 : "/");
}

static char *resolve_from(const char *folder, const char *name)
{
    char *const expanded = folders_expand(name);
    char *const path =
        expanded[0] == '/' ? memory_copy_text(expanded) : text_format("%s/%s", folder, expanded);
    free(expanded);
    return path;
}

char *folders_resolve(const char *name)
{
    return resolve_from(found.working, name);
}

char *folders_resolve_setting(const char *file, const char *name)
{
    char *const folder = path_parent(file);
    char *const path = resolve_from(folder, name);
    free(folder);
    return path;
}

/* A mistyped name must not quietly drop the operator's policy. */
static bool check_named_config(const char *folder)
{
    struct stat status;
    const int error = stat(folder, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (error != 0) {
        log_error("%s: cannot use the configuration folder: %s; make it, or correct --config-dir "
                  "or SONBAL_CONFIG_DIR",
                  folder, strerror(error));
    }
    return error == 0;
}

bool folders_open(const char *config_flag, const char *state_flag)
{
    find_user();
    found.working = getcwd(NULL, 0);
    if (found.working == NULL) {
        /* It was removed. This makes each relative path fail as not found. */
        found.working = memory_copy_text("/nonexistent");
    }
    const char *const config = config_flag != NULL ? config_flag : variable("SONBAL_CONFIG_DIR");
    const char *const state = state_flag != NULL ? state_flag : variable("SONBAL_STATE_DIR");
    found.config_is_named = config != NULL;
    found.state_is_named = state != NULL;
    found.config = config != NULL ? folders_resolve(config) : NULL;
    found.state = state != NULL ? folders_resolve(state) : NULL;
    const bool opened = (config == NULL || check_named_config(found.config)) &&
                        folder_search(&found, config_flag != NULL, state_flag != NULL);
    found.homes = opened ? text_format("%s/homes", found.state) : NULL;
    return opened;
}

const struct folders *folders(void)
{
    return &found;
}

void folders_search_existing(void)
{
    struct strings existing = {0};
    for (size_t index = 0; index < found.searched.count; index++) {
        const char *const folder = found.searched.items[index];
        if (existing.count == 0) {
            free(found.config);
            found.config = memory_copy_text(folder);
        }
        if (!io_is_missing(folder)) {
            strings_add(&existing, folder);
        }
    }
    if (existing.count == 0) {
        strings_add(&existing, found.config);
    }
    strings_free(&found.searched);
    found.searched = existing;
}

bool folders_make_state(void)
{
    if (io_make_folders(found.state, 0700)) {
        return true;
    }
    log_error("%s: cannot make the state folder: %s; name another with --state-dir", found.state,
              strerror(errno));
    return false;
}

char *folders_config_file(const char *name)
{
    for (size_t index = 0; index < found.searched.count; index++) {
        char *const path = text_format("%s/%s.json", found.searched.items[index], name);
        if (!io_is_missing(path)) {
            return path;
        }
        free(path);
    }
    return text_format("%s/%s.json", found.config, name);
}

char *folders_writable_config_file(const char *name)
{
    char *const path = folders_config_file(name);
    char *const folder = folders_resolve_setting(path, ".");
    const bool is_replaceable = access(folder, W_OK) == 0;
    free(folder);
    if (is_replaceable) {
        return path;
    }
    free(path);
    return text_format("%s/%s.json", found.config, name);
}

char *folders_expand(const char *text)
{
    const bool at_home = text[0] == '~' && (text[1] == '\0' || text[1] == '/');
    return at_home ? text_format("%s%s", found.home, text + 1) : memory_copy_text(text);
}

char *folders_state_entry(const char *kind, const char *path)
{
    char *const folder = text_format("%s/%s", found.state, kind);
    char *const entry = homes_locate(folder, path);
    free(folder);
    return entry;
}
