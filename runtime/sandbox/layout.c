#include "runtime/sandbox/layout.h"

#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"

#include <stdlib.h>
#include <string.h>

struct mount *layout_put(struct layout *layout, enum mount_kind kind, const char *path,
                         const char *source)
{
    size_t index = 0;
    while (index < layout->count && strcmp(layout->mounts[index].path, path) != 0) {
        index++;
    }
    if (index == MOUNTS_MAX) {
        sandbox_fail("the rules need more than %d mounts, at %s; name a folder in place of the "
                     "files in it",
                     MOUNTS_MAX, path);
    }
    layout->count += index == layout->count;
    layout->mounts[index] = (struct mount){
        .kind = kind,
        .path = memory_copy_text(path),
        .length = strlen(path),
        .source = memory_copy_text(source != NULL ? source : path),
    };
    return &layout->mounts[index];
}

void layout_clear(struct layout *layout, const char *path)
{
    for (size_t index = layout->count; index-- > 0;) {
        if (path_beneath(path, layout->mounts[index].path) != NULL) {
            layout->mounts[index] = layout->mounts[--layout->count];
        }
    }
}

/* A quick first test, since each of hundreds of mounts may ask about all the others. */
static bool may_hold(const struct mount *mount, const char *path)
{
    const char next = path[mount->length];
    return next == '/' || next == '\0' || mount->path[mount->length - 1] == '/';
}

static const struct mount *deepest(const struct layout *layout, const char *path, size_t longest)
{
    const struct mount *best = NULL;
    for (size_t index = 0; index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        if (mount->length <= longest && (best == NULL || mount->length > best->length) &&
            may_hold(mount, path) && path_beneath(mount->path, path) != NULL) {
            best = mount;
        }
    }
    return best;
}

const struct mount *layout_covering(const struct layout *layout, const char *path)
{
    return deepest(layout, path, strlen(path));
}

const struct mount *layout_above(const struct layout *layout, const char *path)
{
    return deepest(layout, path, strlen(path) - 1);
}

bool layout_shows(const struct layout *layout, const char *path)
{
    const struct mount *const mount = layout_covering(layout, path);
    return mount != NULL && (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE);
}

bool layout_lets_write(const struct layout *layout, const char *path)
{
    const struct mount *const mount = layout_covering(layout, path);
    return mount != NULL && mount->kind == MOUNT_WRITE;
}

static int compare_paths(const void *first, const void *second)
{
    return strcmp(((const struct mount *)first)->path, ((const struct mount *)second)->path);
}

void layout_finish(struct layout *layout)
{
    /* Each mount that is added here has its own turn later. */
    for (size_t index = 0; index < layout->count; index++) {
        const char *const path = layout->mounts[index].path;
        const struct mount *const above = layout_above(layout, path);
        if (above == NULL || (above->kind != MOUNT_WRITE && above->kind != MOUNT_PRIVATE)) {
            continue;
        }
        char *const folder = text_format("%.*s", (int)(strrchr(path, '/') - path), path);
        if (strcmp(folder, above->path) != 0) {
            char *const source = text_format("%s%s", above->source, folder + strlen(above->path));
            layout_put(layout, above->kind, folder, source);
            free(source);
        }
        free(folder);
    }
    qsort(layout->mounts, layout->count, sizeof *layout->mounts, compare_paths);
}
