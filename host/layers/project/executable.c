#include "host/layers/project/executable.h"

#include "host/base/config/folders.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/base/walk.h"
#include "runtime/system/system.h"

#include <stdlib.h>
#include <string.h>

static const char *spelled = "";

void executable_note_name(const char *name)
{
    spelled = name;
}

/* The working folder is a real path, so a leading ".." can be taken off it. */
static char *make_absolute(const char *path)
{
    if (path[0] == '/') {
        return memory_copy_text(path);
    }
    char *const folder =
        memory_copy_text(strcmp(folders()->working, "/") != 0 ? folders()->working : "");
    while (text_starts_with(path, "./") || text_starts_with(path, "../")) {
        char *const last = strrchr(folder, '/');
        if (path[1] == '.' && last != NULL) {
            *last = '\0';
        }
        path += strspn(path, ".");
        path += strspn(path, "/");
    }
    char *const absolute = text_format("%s/%s", folder, path);
    free(folder);
    return absolute;
}

static bool leads_safely_to(const char *path, const char *real, const char *root)
{
    struct path_walk walk = path_walk_begin(path);
    bool entered = false;
    while (path_walk_next(&walk)) {
        entered = entered || path_beneath(root, walk.entry) != NULL;
    }
    const bool safe = !entered && walk.error == 0 && strcmp(walk.folder, real) == 0;
    path_walk_free(&walk);
    return safe;
}

char *executable_as_run(const char *root)
{
    char *const real = system_executable_path();
    if (real == NULL) {
        return NULL;
    }
    const char *const search = getenv("PATH");
    char *const found = strchr(spelled, '/') != NULL ? memory_copy_text(spelled)
                        : search != NULL             ? path_search(search, spelled)
                                                     : NULL;
    char *const path = found != NULL ? make_absolute(found) : NULL;
    const bool usable = path != NULL && leads_safely_to(path, real, root);
    free(found);
    free(usable ? real : path);
    return usable ? path : real;
}
