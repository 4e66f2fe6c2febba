#include "host/layers/sandbox/inner_projects.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH_MAX = 4, FOLDERS_MAX = 20 * 1000 };

static void list_folders(const char *path, struct strings *folders)
{
    DIR *const listing = io_open_listing(AT_FDCWD, path, O_NOFOLLOW);
    const struct dirent *entry = NULL;
    while (listing != NULL && folders->count < FOLDERS_MAX &&
           (entry = io_next_entry(listing)) != NULL) {
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            !secret_folder_is_exempt(entry->d_name)) {
            strings_take(folders, text_format("%s/%s", path, entry->d_name));
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

struct strings inner_projects_find(const char *root)
{
    struct strings found = {0};
    struct strings folders = {0};
    strings_add(&folders, root);
    for (size_t depth = 0, start = 0; depth < DEPTH_MAX; depth++) {
        for (const size_t end = folders.count; start < end; start++) {
            list_folders(folders.items[start], &folders);
        }
    }
    for (size_t index = 1; index < folders.count && found.count <= INNER_PROJECTS_MAX; index++) {
        if (path_has_entry(folders.items[index], ".sonbal/sandbox.json")) {
            strings_take(&found, text_format("%s/.sonbal/sandbox.json", folders.items[index]));
        }
    }
    strings_free(&folders);
    return found;
}
