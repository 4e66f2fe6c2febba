#include "host/layers/project/environment.h"

#include "host/base/config/settings.h"
#include "host/layers/project/toolchain.h"
#include "host/layers/sandbox/sandbox.h"
#include "host/layers/user_settings/shell.h"
#include "host/layers/user_settings/stand_in.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define INSIDE_STAND_INS SANDBOX_FOLDER "/stand-ins"

bool environment_check_root(const char *root)
{
    struct kinds kinds = {0};
    if (strchr(root, ':') != NULL && !kinds_detect(root, &kinds)) {
        return false;
    }
    const bool needs_path = kinds.has[KIND_PYTHON] || kinds.has[KIND_NODE];
    if (needs_path) {
        log_error("%s has a colon, so PATH cannot name the project's own programs; rename it",
                  root);
    }
    return !needs_path;
}

static const char *find_closed(const struct toolchain *toolchain, const struct policy *policy)
{
    for (size_t index = 0; index < toolchain->needs.count; index++) {
        if (!toolchain_has_rule(policy, toolchain->needs.items[index])) {
            return toolchain->needs.items[index];
        }
    }
    return NULL;
}

/* Adds a name and a script for each program that would be missed, or replaced by the system's. */
static void list_stand_ins(const struct toolchain *toolchain, const struct policy *policy,
                           struct strings *pairs)
{
    const char *const closed = find_closed(toolchain, policy);
    for (size_t index = 0; (closed || toolchain->fault) && index < toolchain->programs.count;
         index++) {
        const char *const name = toolchain->programs.items[index];
        char *const program = text_format("%s/%s", toolchain->folder, name);
        char *const cure =
            toolchain->fault != NULL
                ? text_format("%s; ask the user to install it, and to restart the server",
                              toolchain->fault)
                : text_format(
                      "the user's %s is in %s, which is outside the sandbox; ask the user to "
                      "run `sonbal init` in the project and accept its offer (--yes)",
                      name, closed);
        strings_add(pairs, name);
        strings_take(pairs, stand_in_script(toolchain->fault != NULL ? NULL : program, cure));
        free(cure);
        free(program);
    }
    for (size_t index = 0; index < toolchain->scripts.count; index++) {
        const char *const name = toolchain->scripts.items[index];
        char *const program = text_format("%s/%s", toolchain->folder, name);
        char *const cure = toolchain_script_cure(toolchain, policy, name);
        if (cure != NULL) {
            strings_add(pairs, name);
            strings_take(pairs, stand_in_script(program, cure));
        }
        free(cure);
        free(program);
    }
}

/* The folder is named for what it holds, since another server may be using an earlier one. */
static bool write_stand_ins(const char *root, const struct strings *pairs, char **folder)
{
    uint64_t hash = TEXT_HASH_START;
    for (size_t index = 0; index < pairs->count; index++) {
        hash = text_hash(hash, pairs->items[index]);
    }
    char *const name = text_format("stand-ins/%016" PRIx64, hash);
    *folder = shell_state_path(root, name);
    bool written = io_make_folders(*folder, 0700);
    for (size_t index = 0; written && index < pairs->count; index += 2) {
        char *const path = text_format("%s/%s", *folder, pairs->items[index]);
        written = !io_is_missing(path) ||
                  locked_file_replace(path, bytes_of_text(pairs->items[index + 1]), 0700);
        free(path);
    }
    if (!written) {
        log_error("%s: %s; make room there or correct the permissions", *folder, strerror(errno));
    }
    free(name);
    return written;
}

/* The user's folders go before the first system folder in the PATH of sonbal.json. A folder that no
 * rule opens is absent from the sandbox, so its place in PATH does no harm. */
static char *join_path(const char *root, const struct toolchains *toolchains, bool has_stand_ins)
{
    struct strings folders = {0};
    struct buffer path = {0};
    if (strchr(root, ':') == NULL) {
        buffer_printf(&path, "%s/" ENVIRONMENT_VENV "/bin:%s/node_modules/.bin:", root, root);
    }
    strings_add_once(&folders, has_stand_ins ? INSIDE_STAND_INS : NULL);
    struct strings system = shell_split_path(SYSTEM_PATH);
    char *const configured =
        memory_copy_text(environment_value(settings()->environment.items, "PATH"));
    char *rest = configured;
    const char *next = strsep(&rest, ":");
    for (; next != NULL && !strings_contain(&system, next); next = strsep(&rest, ":")) {
        strings_add_once(&folders, next);
    }
    for (size_t index = 0; index < toolchains->count; index++) {
        strings_add_once(&folders, toolchains->items[index].folder);
    }
    for (; next != NULL; next = strsep(&rest, ":")) {
        strings_add_once(&folders, next);
    }
    strings_free(&system);
    for (size_t index = 0; index < folders.count; index++) {
        if (strchr(folders.items[index], ':') == NULL) {
            buffer_printf(&path, "%s:", folders.items[index]);
        }
    }
    buffer_cut(&path, path.length - 1);
    free(configured);
    strings_free(&folders);
    return path.data;
}

bool environment_open(const char *root, const struct policy *policy,
                      struct environment *environment)
{
    struct kinds kinds;
    *environment = (struct environment){0};
    if (!kinds_detect(root, &kinds)) {
        return false;
    }
    struct toolchains toolchains = toolchains_find(root, kinds, policy);
    struct strings stand_ins = {0};
    for (size_t index = 0; index < toolchains.count; index++) {
        list_stand_ins(&toolchains.items[index], policy, &stand_ins);
    }
    const bool fine =
        stand_ins.count == 0 || write_stand_ins(root, &stand_ins, &environment->stand_ins);
    struct strings *const variables = &environment->variables;
    for (size_t index = 0; index < toolchains.variables.count; index++) {
        char *value = toolchains.variables.items[index];
        const char *const name = strsep(&value, "=");
        if (environment_value(settings()->environment.items, name) == NULL) {
            environment_set(variables, name, value);
        }
    }
    char *const path = join_path(root, &toolchains, stand_ins.count > 0);
    environment_set(variables, "PATH", path);
    /* uv ignores VIRTUAL_ENV in a project, and would remake the user's own .venv. */
    if (kind_has_file(root, "uv.lock")) {
        strings_take(variables, text_format("UV_PROJECT_ENVIRONMENT=%s/" ENVIRONMENT_VENV, root));
    }
    if (kind_has_file(root, ENVIRONMENT_VENV "/pyvenv.cfg")) {
        strings_take(variables, text_format("VIRTUAL_ENV=%s/" ENVIRONMENT_VENV, root));
    }
    free(path);
    strings_free(&stand_ins);
    toolchains_free(&toolchains);
    return fine;
}

void environment_give(const struct environment *environment, struct work *work)
{
    environment_apply(&work->environment, &environment->variables);
    if (environment->stand_ins != NULL) {
        sandbox_share(work, environment->stand_ins, INSIDE_STAND_INS);
    }
}

void environment_close(struct environment *environment)
{
    strings_free(&environment->variables);
    free(environment->stand_ins);
    *environment = (struct environment){0};
}
