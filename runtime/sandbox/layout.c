#include "runtime/sandbox/layout.h"

#include "runtime/base/path.h"
#include "runtime/sandbox/scratch.h"

#include <stdlib.h>
#include <string.h>

static void put(struct layout *layout, enum mount_kind kind, const char *path, const char *source,
                bool guarded)
{
    const struct mount mount = {kind,         memory_copy_text(path),
                                strlen(path), memory_copy_text(source != NULL ? source : path),
                                guarded,      false};
    const struct mount *const same = layout_covering(layout, path);
    if (same != NULL && same->length == mount.length) {
        layout_remove(layout, (size_t)(same - layout->mounts));
    }
    if (layout->count == MOUNTS_MAX) {
        layout->overflowed = true;
        free(mount.path);
        free(mount.source);
        return;
    }
    if (layout->mounts == NULL) {
        layout->mounts = memory_allocate(MOUNTS_MAX * sizeof *layout->mounts);
    }
    layout->mounts[layout->count++] = mount;
}

bool mount_covers_file(const struct mount *mount)
{
    return mount->kind == MOUNT_MASK && strcmp(mount->source, SCRATCH_LINK) == 0;
}

void layout_put(struct layout *layout, enum mount_kind kind, const char *path, const char *source)
{
    put(layout, kind, path, source, false);
}

void layout_guard(struct layout *layout, enum mount_kind kind, const char *path, const char *source)
{
    put(layout, kind, path, source, true);
}

void layout_remove(struct layout *layout, size_t index)
{
    free(layout->mounts[index].path);
    free(layout->mounts[index].source);
    layout->mounts[index] = layout->mounts[--layout->count];
}

void layout_free(struct layout *layout)
{
    while (layout->count > 0) {
        layout_remove(layout, layout->count - 1);
    }
    free(layout->mounts);
    strings_free(&layout->removable);
    strings_free(&layout->sockets);
    free(layout->remark);
    *layout = (struct layout){0};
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

static bool is_pinned(const struct layout *layout, const char *folder)
{
    bool pinned = false;
    for (size_t index = 0; !pinned && index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        pinned = mount->kind == MOUNT_PIN && strcmp(mount->source, folder) == 0;
    }
    return pinned;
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
        if (strcmp(folder, above->path) != 0 && !is_pinned(layout, folder)) {
            char *const source = text_format("%s%s", above->source, folder + strlen(above->path));
            layout_put(layout, above->kind, folder, source);
            free(source);
        }
        free(folder);
    }
    qsort(layout->mounts, layout->count, sizeof *layout->mounts, compare_paths);
}
