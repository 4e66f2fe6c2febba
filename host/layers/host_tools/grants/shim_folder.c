#include "host/layers/host_tools/grants/shim_folder.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/layers/host_tools/protocol/places.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/removal.h"
#include "runtime/base/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *stations_folder(void)
{
    return text_format("%s/relays", folders()->state);
}

char *shim_folder_name(void)
{
    return text_format("%s/relays/%ld-%.8s", folders()->state, (long)getpid(),
                       secret_make("").text);
}

bool shim_folder_is_open(const char *folder)
{
    char *const about = text_format("%s/about.json", folder);
    const bool open = locked_file_writer_of(about) != WRITER_GONE;
    free(about);
    return open;
}

/* Adds each shim folder that is in use, and removes the others. */
static bool list_running(struct strings *running)
{
    char *const parent = stations_folder();
    struct strings names = {0};
    const bool listed = locked_file_list(parent, &names);
    for (size_t index = 0; index < names.count; index++) {
        char *const folder = text_format("%s/%s", parent, names.items[index]);
        if (shim_folder_is_open(folder)) {
            strings_add(running, folder);
        } else {
            removal_remove(AT_FDCWD, folder);
        }
        free(folder);
    }
    strings_free(&names);
    free(parent);
    return listed;
}

int shim_folder_open(const char *folder, const char *root, const char *agent)
{
    struct strings running = {0};
    list_running(&running);
    strings_free(&running);
    /* Others clear away a shim folder whose about.json is not held, but pass over names with a dot.
     */
    char *const draft = text_format("%s/relays/.%s", folders()->state, path_last_name(folder));
    char *const shims = text_format("%s/" SHIM_FOLDER_SHARED "/" SHIM_FOLDER_SHIMS, draft);
    char *const path = text_format("%s/about.json", draft);
    json_t *const about =
        json_pack("{s:i,s:o,s:o*}", "pid", (int)getpid(), "root", value_of_text(root), "agent",
                  agent != NULL ? value_of_text(agent) : NULL);
    struct buffer text = {0};
    value_append(&text, about);
    int held = io_make_folders(shims, 0700) ? locked_file_publish(path, buffer_bytes(&text)) : -1;
    if (held < 0 || rename(draft, folder) != 0) {
        const int error = errno;
        removal_remove(AT_FDCWD, draft);
        io_close(&held);
        errno = error;
    }
    buffer_free(&text);
    json_decref(about);
    free(draft);
    free(path);
    free(shims);
    return held;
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
            strcmp(name, spared) != 0) {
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

static bool update(const char *folder, const json_t *about, const struct grants *all,
                   struct strings *servers)
{
    const char *const root = json_string_value(json_object_get(about, "root"));
    const char *const agent = json_string_value(json_object_get(about, "agent"));
    struct strings names = {0};
    for (size_t index = 0; index < all->count; index++) {
        if (grant_covers(&all->items[index], root)) {
            strings_add(&names, all->items[index].name);
        }
    }
    /* Only the server knows whether it has the built-in grant. A shim alone allows nothing. */
    bool changed = false;
    const bool reached = change_shims(folder, &names, GH_NAME, &changed);
    if (reached) {
        strings_take(servers,
                     text_format("server %d%s%s in %s",
                                 (int)json_integer_value(json_object_get(about, "pid")),
                                 agent != NULL ? " of " : "", agent != NULL ? agent : "", root));
    }
    strings_free(&names);
    return reached;
}

bool stations_update(const char *project, const struct grants *all, struct strings *servers)
{
    struct strings running = {0};
    int error = list_running(&running) ? 0 : errno;
    for (size_t index = 0; index < running.count; index++) {
        char *const path = text_format("%s/about.json", running.items[index]);
        struct buffer text = {0};
        error = locked_file_read(path, &text) ? error : errno;
        json_t *const about = json_loadb(buffer_text(&text), text.length, 0, NULL);
        const char *const root = json_string_value(json_object_get(about, "root"));
        if (root != NULL && (project == NULL || strcmp(project, root) == 0)) {
            error = update(running.items[index], about, all, servers) ? error : errno;
        }
        json_decref(about);
        buffer_free(&text);
        free(path);
    }
    strings_free(&running);
    errno = error;
    return error == 0;
}
