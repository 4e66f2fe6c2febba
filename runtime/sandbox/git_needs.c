#include "runtime/sandbox/git_needs.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/git/folder.h"
#include "runtime/sandbox/git_disarm.h"
#include "runtime/sandbox/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void git_needs_free(struct git_needs *needs)
{
    struct strings *const lists[] = {
        &needs->writable,  &needs->hidden,    &needs->frozen,          &needs->held,
        &needs->removable, &needs->worktrees, &needs->private_folders, &needs->clean_files,
        &needs->unguarded};
    for (size_t index = 0; index < COUNT_OF(lists); index++) {
        strings_free(lists[index]);
    }
}

/* A mount's source is opened through no link, and the state folder may lie behind one. */
static void cover(struct layout *layout, enum mount_kind kind, const char *path, const char *source)
{
    const struct path_node *const node = resolve_node(source);
    char *const real = node != NULL ? path_node_path(node) : memory_copy_text(source);
    layout_guard(layout, kind, path, real);
    free(real);
}

void git_needs_cover(const struct git_needs *needs, const struct denials *hidden,
                     const struct denials *denied, struct layout *layout)
{
    for (size_t index = 0; index < needs->private_folders.count; index += 2) {
        const char *const path = needs->private_folders.items[index];
        char *const config = text_format("%s/config", path);
        const bool is_writable = layout_lets_write(layout, path) && !denials_cover(denied, config);
        if (layout_shows(layout, path) && denials_cover(hidden, config)) {
            layout_guard(layout, MOUNT_MASK, path, scratch_cover(true));
        } else if (layout_shows(layout, path)) {
            cover(layout, is_writable ? MOUNT_PRIVATE : MOUNT_SHARED, path,
                  needs->private_folders.items[index + 1]);
        }
        free(config);
    }
    for (size_t index = 0; index < needs->clean_files.count; index += 2) {
        const char *const path = needs->clean_files.items[index];
        if (layout_shows(layout, path) && !denials_cover(hidden, path)) {
            cover(layout, MOUNT_SHARED, path, needs->clean_files.items[index + 1]);
        }
    }
}

/* The folders above a nested repository must not be moved. As in covers.h, they become mount points
 * in a view that commands cannot reach, so that `git mv` into and out of them still works. */
static void pin_folders_above(const char *path, const char *root, struct layout *layout)
{
    char *const folder = memory_copy_text(path);
    while (path_beneath(root, folder) != NULL && strcmp(folder, root) != 0) {
        *strrchr(folder, '/') = '\0';
        char *const pin = text_format(SANDBOX_PINS "/git%s", folder + strlen(root));
        layout_put(layout, MOUNT_PIN, pin, folder);
        free(pin);
    }
    free(folder);
}

void git_needs_finish(const struct git_needs *needs, const char *root, struct layout *layout)
{
    for (size_t index = 0; index < needs->removable.count; index++) {
        const char *const path = needs->removable.items[index];
        if (strcmp(path_last_name(path), ".git") == 0 && layout_shows(layout, path)) {
            pin_folders_above(path, root, layout);
        }
    }
    for (size_t index = 0; index < needs->held.count; index++) {
        const char *const path = needs->held.items[index];
        const struct path_node *const node = resolve_entry(path);
        if (node != NULL && node->link == NULL && layout_lets_write(layout, path)) {
            layout_put(layout, MOUNT_READ, path, NULL);
        }
    }
    /* git prunes a worktree whose `.git` it cannot see, and with it the index and HEAD. */
    for (size_t index = 0; index < needs->worktrees.count; index++) {
        const char *const path = needs->worktrees.items[index];
        const struct mount *const covering = layout_covering(layout, path);
        if (covering == NULL || covering->kind == MOUNT_PRIVATE || covering->kind == MOUNT_MASK) {
            layout_put(layout, MOUNT_SHARED, path, scratch_empty_file());
        }
    }
    layout_put(layout, MOUNT_LINK, GIT_INSIDE, "/");
    strings_extend(&layout->removable, &needs->removable);
}

/* A mount on a folder would hide those that are under it already. */
static void add_late(struct mount_tree *tree, enum mount_kind kind, const char *path,
                     const char *source)
{
    struct layout *const layout = &tree->layout;
    for (size_t index = 0; index < layout->count; index++) {
        if (path_beneath(path, layout->mounts[index].path) != NULL) {
            return;
        }
    }
    const struct path_node *const node = resolve_node(source);
    char *const real = node != NULL ? path_node_path(node) : NULL;
    int target = open_exactly(tree->top, path + 1, 0);
    if (real != NULL && target >= 0 && layout->count < MOUNTS_MAX &&
        mount_tree_attach(tree, real, target)) {
        layout_guard(layout, kind, path, real);
        strings_add(&layout->removable, path);
        /* No plan gives this tree any more. */
        buffer_free(&tree->fingerprint);
    }
    io_close(&target);
    free(real);
}

static void hold_again(const struct mount_tree *tree, const char *path)
{
    char *const parent = path_parent(path);
    int folder = open_exactly(tree->top, parent + 1, O_DIRECTORY);
    int target = open_exactly(folder, path_last_name(path), O_NOFOLLOW);
    struct statx status;
    if (statx(target, "", AT_EMPTY_PATH, 0, &status) == 0 &&
        (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0 &&
        git_folder_is_linked(folder, path_last_name(path))) {
        mount_tree_attach(tree, path, target);
    }
    io_close(&target);
    io_close(&folder);
    free(parent);
}

void git_needs_catch_up(const struct git_needs *needs, struct mount_tree *tree)
{
    for (size_t index = 0; index < tree->layout.count; index++) {
        const struct mount *const mount = &tree->layout.mounts[index];
        if (mount->kind == MOUNT_HELD && strings_contain(&needs->frozen, mount->path)) {
            hold_again(tree, mount->path);
        }
    }
    for (size_t index = 0; index < needs->worktrees.count; index++) {
        const char *const path = needs->worktrees.items[index];
        char *const top = path_parent(path);
        if (strings_contain(&needs->hidden, top) && layout_shows(&tree->layout, top)) {
            add_late(tree, MOUNT_SHARED, top, scratch_empty_worktree());
        } else {
            mount_tree_make_file(tree, path);
        }
        free(top);
    }
    for (size_t index = 0; index < needs->clean_files.count; index += 2) {
        const char *const path = needs->clean_files.items[index];
        if (layout_shows(&tree->layout, path) && !path_beneath_any(&needs->unguarded, path)) {
            add_late(tree, MOUNT_SHARED, path, needs->clean_files.items[index + 1]);
        }
    }
    for (size_t index = 0; index < needs->frozen.count; index++) {
        const struct path_node *const node = resolve_node(needs->frozen.items[index]);
        char *const real = node != NULL ? path_node_path(node) : NULL;
        if (real != NULL && layout_lets_write(&tree->layout, real) &&
            !path_beneath_any(&needs->unguarded, real)) {
            add_late(tree, MOUNT_READ, real, real);
        }
        free(real);
    }
}
