#include "host/layers/user_settings/carried.h"

#include "host/base/config/folders.h"
#include "host/layers/user_settings/git_settings.h"
#include "host/layers/user_settings/registries.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/walk.h"
#include "runtime/sandbox/homes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { LOGINS_MAX = 32 };

struct carried carried_prepare(const char *root, const struct policy *policy)
{
    struct carried carried = {.root = memory_copy_text(root)};
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->allow && rule->capability != CAPABILITY_NETWORK) {
            strings_add(&carried.readable, rule->match);
        }
        if (rule->allow && rule->capability == CAPABILITY_WRITE) {
            strings_add(&carried.writable, rule->match);
        }
    }
    return carried;
}

void carried_read_all(struct carried *carried)
{
    char *const record = shell_state_path(carried->root, "shell.json");
    stamps_add(&carried->stamps, record, STAMP_IDENTITY);
    free(record);
    carried->variables = shell_variables(carried->root);
    git_settings_carry(carried);
    registries_carry(carried);
}

void carried_free(struct carried *carried)
{
    for (size_t index = 0; index < carried->file_count; index++) {
        free(carried->files[index].name);
        free(carried->files[index].text);
    }
    struct strings *const lists[] = {
        &carried->readable,   &carried->writable,       &carried->variables,   &carried->stamped,
        &carried->logins,     &carried->login_users,    &carried->git_folders, &carried->problems,
        &carried->workspaces, &carried->workspace_users};
    for (size_t index = 0; index < COUNT_OF(lists); index++) {
        strings_free(lists[index]);
    }
    stamps_free(&carried->stamps);
    free(carried->files);
    free(carried->pnpm_store);
    free(carried->root);
    *carried = (struct carried){0};
}

/* Every command pays for each stamp, and most of these files are missing. So one stamp of the
 * nearest folder that exists stands for all that is missing under it. */
bool carried_look(struct carried *carried, const char *path)
{
    char *nearest = memory_copy_text(path);
    while (strcmp(nearest, "/") != 0 && io_is_missing(nearest)) {
        char *const parent = path_parent(nearest);
        free(nearest);
        nearest = parent;
    }
    if (!strings_contain(&carried->stamped, nearest)) {
        stamps_add(&carried->stamps, nearest, STAMP_CONTENTS);
        strings_add(&carried->stamped, nearest);
    }
    const bool exists = strcmp(nearest, path) == 0;
    free(nearest);
    return exists;
}

char *carried_read(struct carried *carried, const char *path)
{
    struct buffer text = {0};
    if (!carried_look(carried, path)) {
        return NULL;
    }
    const bool was_read = io_read_file(AT_FDCWD, path, 0, CARRIED_BYTES_MAX, &text);
    if (was_read && strlen(buffer_text(&text)) == text.length) {
        return buffer_finish(&text);
    }
    /* A link to /dev/null is a usual way to have no settings. */
    if (was_read || (!error_is_out_of_reach(errno) && errno != EISDIR)) {
        strings_take(&carried->problems,
                     text_format("the settings in the user's %s do not apply here, because %s; ask "
                                 "the user to mend that file",
                                 path,
                                 was_read         ? "it is not UTF-8 text"
                                 : errno == EFBIG ? "it is over 1 MiB"
                                                  : "it cannot be read"));
    }
    buffer_free(&text);
    return NULL;
}

bool carried_is_exposed(const struct carried *carried, const char *path)
{
    struct path_walk walk = path_walk_begin(path);
    bool exposed = false;
    while (!exposed && path_walk_next(&walk)) {
        exposed = path_beneath(carried->root, walk.entry) != NULL ||
                  path_beneath_any(&carried->writable, walk.entry) ||
                  homes_cover(folders()->homes, walk.entry);
    }
    path_walk_free(&walk);
    return exposed;
}

void carried_add_file(struct carried *carried, const char *name, char *text, enum syntax syntax)
{
    carried->files =
        memory_resize(carried->files, (carried->file_count + 1) * sizeof *carried->files);
    carried->files[carried->file_count++] =
        (struct carried_file){memory_copy_text(name), text, syntax};
}

void carried_add_login(struct carried *carried, const char *name, const char *source,
                       const char *users)
{
    const char *const in_home = source[0] == '/' ? path_beneath(folders()->home, source) : NULL;
    char *const login = text_format("%.100s in %s%s", name, in_home != NULL ? "~/" : "",
                                    in_home != NULL ? in_home : source);
    if (carried->logins.count < LOGINS_MAX && !strings_contain(&carried->logins, login)) {
        strings_add(&carried->logins, login);
        strings_add(&carried->login_users, users);
    }
    free(login);
}
