#include "runtime/base/walk.h"

#include "runtime/base/buffer.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct path_walk path_walk_begin(const char *path)
{
    char *const pending = memory_copy_text(path);
    return (struct path_walk){.folder = memory_copy_text(""), .pending = pending, .rest = pending};
}

static void replace(char **text, char *replacement)
{
    free(*text);
    *text = replacement;
}

static void step(struct path_walk *walk, const char *name)
{
    char target[PATH_MAX];
    replace(&walk->entry, text_format("%s/%s", walk->folder, name));
    const ssize_t length = readlink(walk->entry, target, sizeof target);
    walk->is_link = length > 0;
    if (!walk->is_link) {
        walk->error = errno == EINVAL || io_is_absent(errno) ? 0 : errno;
        replace(&walk->folder, memory_copy_text(walk->entry));
        return;
    }
    walk->error = ++walk->links > PATH_LINKS_MAX ? ELOOP : 0;
    replace(&walk->pending,
            text_format("%.*s/%s", (int)length, target, walk->rest != NULL ? walk->rest : ""));
    walk->rest = walk->pending;
    if (target[0] == '/') {
        walk->folder[0] = '\0';
    }
}

bool path_walk_next(struct path_walk *walk)
{
    for (const char *name = NULL; walk->error == 0 && (name = strsep(&walk->rest, "/")) != NULL;) {
        char *const slash = strrchr(walk->folder, '/');
        if (strcmp(name, "..") != 0 && strcmp(name, ".") != 0 && name[0] != '\0') {
            step(walk, name);
            return walk->error == 0;
        }
        if (strcmp(name, "..") == 0 && slash != NULL) {
            *slash = '\0';
        }
    }
    return false;
}

void path_walk_free(struct path_walk *walk)
{
    free(walk->entry);
    free(walk->folder);
    free(walk->pending);
}
