#include "host/layers/host_tools/grants/shim_folder.h"

#include "host/base/config/server_folder.h"
#include "host/base/json/value.h"
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/protocol/places.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/removal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *shim_folder_name(void)
{
    static unsigned count;
    return text_format("%s/relays/%u", server_folder(), ++count);
}

bool shim_folder_is_open(const char *folder)
{
    return path_has_entry(folder, "about.json") || errno != ENOENT;
}

bool shim_folder_open(const char *folder, const char *root, const char *agent)
{
    char *const shims = text_format("%s/" SHIM_FOLDER_SHARED "/" SHIM_FOLDER_SHIMS, folder);
    char *const path = text_format("%s/about.json", folder);
    char *const about = value_dump(
        json_pack("{s:o,s:o*}", "root", value_of_text(root), "agent", value_of_text(agent)));
    const bool opened = server_folder_open() && removal_remove(AT_FDCWD, folder) &&
                        io_make_folders(shims, 0700) &&
                        locked_file_publish(path, bytes_of_text(about));
    free(about);
    free(path);
    free(shims);
    return opened;
}

static bool add_shim(const char *shims, const char *name)
{
    char *const path = text_format("%s/%s", shims, name);
    const bool added = symlink(INSIDE_IMAGE, path) == 0 || errno == EEXIST;
    free(path);
    return added;
}

static bool change_shims(const char *folder, const struct strings *names, const char *spared,
                         bool *changed)
{
    char *const shims = text_format("%s/" SHIM_FOLDER_SHARED "/" SHIM_FOLDER_SHIMS, folder);
    struct strings present = {0};
    bool done = locked_file_list(shims, &present) &&
                (strings_contain(&present, "sonbal") || add_shim(shims, "sonbal"));
    for (size_t index = 0; done && index < names->count; index++) {
        if (!strings_contain(&present, names->items[index])) {
            done = add_shim(shims, names->items[index]);
            *changed = true;
        }
    }
    for (size_t index = 0; done && index < present.count; index++) {
        const char *const name = present.items[index];
        if (!strings_contain(names, name) && strcmp(name, "sonbal") != 0 &&
            !pattern_lists_word(spared, bytes_of_text(name))) {
            char *const path = text_format("%s/%s", shims, name);
            *changed = unlink(path) == 0 || *changed;
            free(path);
        }
    }
    strings_free(&present);
    free(shims);
    return done;
}

void shim_folder_stamp(const char *folder, struct stamps *stamps)
{
    char *const about = text_format("%s/about.json", folder);
    char *const shims = text_format("%s/" SHIM_FOLDER_SHARED "/" SHIM_FOLDER_SHIMS, folder);
    stamps_add(stamps, about, STAMP_IDENTITY);
    stamps_add(stamps, shims, STAMP_CONTENTS);
    free(shims);
    free(about);
}

bool shim_folder_set_shims(const char *folder, const struct strings *names, bool *changed)
{
    return change_shims(folder, names, "", changed);
}

struct update {
    struct server_visitor visitor;
    const char *project;
    const struct grants *all;
    struct strings *servers;
};

static bool update_folder(const struct update *update, const char *folder, const json_t *about,
                          pid_t pid)
{
    const struct grants *const all = update->all;
    const char *const root = value_member(about, "root", NULL);
    const char *const agent = value_member(about, "agent", NULL);
    struct strings names = {0};
    for (size_t index = 0; index < all->count; index++) {
        if (grant_covers(&all->items[index], root)) {
            strings_add(&names, all->items[index].name);
        }
    }
    /* Only the server knows which of the built-in shims it has. A shim alone allows nothing. */
    static const char built_in[] = " " GH_NAME " " GIT_REMOTE_SHIM " " GIT_SIGN_SHIM " ";
    bool changed = false;
    const bool reached = change_shims(folder, &names, built_in, &changed);
    if (reached) {
        strings_take(update->servers,
                     text_format("server %d%s%s in %s", (int)pid, agent != NULL ? " of " : "",
                                 agent != NULL ? agent : "", root));
    }
    strings_free(&names);
    return reached;
}

static bool update_server(struct server_visitor *visitor, const char *server, pid_t pid)
{
    const struct update *const update = CONTAINER_OF(visitor, struct update, visitor);
    char *const parent = text_format("%s/relays", server);
    struct strings names = {0};
    int error = locked_file_list(parent, &names) ? 0 : errno;
    for (size_t index = 0; index < names.count; index++) {
        char *const folder = text_format("%s/%s", parent, names.items[index]);
        char *const path = text_format("%s/about.json", folder);
        json_t *about = NULL;
        error = server_folder_read(path, &about) ? error : errno;
        const char *const root = value_member(about, "root", NULL);
        if (root != NULL && (update->project == NULL || strcmp(update->project, root) == 0)) {
            error = update_folder(update, folder, about, pid) ? error : errno;
        }
        json_decref(about);
        free(path);
        free(folder);
    }
    strings_free(&names);
    free(parent);
    errno = error;
    return error == 0;
}

bool shim_folders_update(const char *project, const struct grants *all, struct strings *servers)
{
    struct update update = {{update_server}, project, all, servers};
    return server_folders_visit(&update.visitor);
}
