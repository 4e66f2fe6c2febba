#include "host/base/config/zone.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/walk.h"
#include "runtime/sandbox/places.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* TZ can name anything, and must not open a folder or a private file to commands. */
static bool is_zone_file(const char *path)
{
    static const char magic[] = {'T', 'Z', 'i', 'f'};
    char start[sizeof magic];
    struct stat status;
    int file = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                   ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    const bool is_zone = file >= 0 && io_read_exactly(file, start, sizeof start) &&
                         memcmp(start, magic, sizeof magic) == 0;
    io_close(&file);
    return is_zone;
}

static bool needs_showing(const char *path)
{
    struct path_walk walk = path_walk_begin(path);
    bool leaves = false;
    while (path_walk_next(&walk)) {
        leaves = leaves || (walk.is_link && !place_is_system(walk.entry));
    }
    const bool needed =
        (leaves || !place_is_system(walk.folder)) && !place_is_reserved(walk.folder);
    path_walk_free(&walk);
    return needed;
}

char *zone_file_to_show(const struct strings *environment)
{
    const char *const zone = environment_value(environment->items, "TZ");
    const char *const folder = environment_value(environment->items, "TZDIR");
    const char *const name = zone != NULL ? zone + (zone[0] == ':') : "/etc/localtime";
    char *const path = name[0] == '/'   ? memory_copy_text(name)
                       : folder != NULL ? text_format("%s/%s", folder, name)
                                        : NULL;
    if (path != NULL && path[0] == '/' && is_zone_file(path) && needs_showing(path)) {
        return path;
    }
    free(path);
    return NULL;
}
