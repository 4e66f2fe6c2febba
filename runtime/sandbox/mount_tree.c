#include "runtime/sandbox/mount_tree.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/covers.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHARED_MEMORY "/dev/shm"

enum {
    ATTRIBUTES_WRITABLE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    ATTRIBUTES_READ_ONLY = ATTRIBUTES_WRITABLE | MOUNT_ATTR_RDONLY,
    /* root owns the host's devices, and needs no capability to change their modes. */
    ATTRIBUTES_DEVICE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY,
};

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

static const char *const device_links[][2] = {
    {"/dev/stdin", "/proc/self/fd/0"},  {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"}, {"/dev/fd", "/proc/self/fd"},
    {"/dev/core", "/proc/kcore"},       {"/dev/ptmx", "pts/ptmx"},
};

struct buffer mount_tree_fingerprint(const struct layout *layout)
{
    struct buffer text = {0};
    /* What the host mounts later spreads into a tree, but without the tree's restrictions. */
    buffer_printf(&text, "%" PRIu64 " ", path_cache_state().mount_changes);
    for (size_t index = 0; index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        const struct mount *const above = layout_above(layout, mount->path);
        const bool has_source = mount->kind != MOUNT_LINK && mount->kind != MOUNT_MASK;
        /* A folder on the way to a mount in a private folder is made when the tree is built. */
        const bool is_made = mount->kind == MOUNT_PRIVATE && above != NULL &&
                             above->kind == MOUNT_PRIVATE &&
                             path_beneath(above->source, mount->source) != NULL;
        const struct path_node *const source =
            has_source && !is_made ? resolve_entry(mount->source) : NULL;
        buffer_printf(&text, "%d %d %" PRIu64 " %" PRIu64 " %s%c%s%c", mount->kind, mount->guarded,
                      source != NULL ? source->device : 0, source != NULL ? source->inode : 0,
                      mount->path, '\0', mount->source, '\0');
        if (above != NULL && above->kind == MOUNT_PRIVATE) {
            char *const point = text_format("%s%s", above->source, mount->path + above->length);
            resolve_entry(point);
            free(point);
        }
    }
    const struct strings *const lists[] = {&layout->removable, &layout->sockets};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t index = 0; index < lists[list]->count; index++) {
            buffer_printf(&text, "%zu%s%c", list, lists[list]->items[index], '\0');
        }
    }
    buffer_printf(&text, "%s", layout->remark != NULL ? layout->remark : "");
    return text;
}

static bool is_link_to(int folder, const char *name, const char *text)
{
    char found[PATH_MAX] = "";
    return readlinkat(folder, name, found, sizeof found - 1) > 0 && strcmp(found, text) == 0;
}

/* In a private folder, a command may have left something else under the name, and another server
 * may be doing the same as this one. What counts is what is there afterwards. */
static bool make_point(int folder, const char *name, mode_t type, const char *link, mode_t mode)
{
    struct stat found;
    if (fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0) {
        if ((found.st_mode & S_IFMT) == type &&
            (type != S_IFLNK || is_link_to(folder, name, link))) {
            return true;
        }
        if (unlinkat(folder, name, S_ISDIR(found.st_mode) ? AT_REMOVEDIR : 0) != 0 &&
            errno != ENOENT) {
            return false;
        }
    }
    const int result = type == S_IFLNK   ? symlinkat(link, folder, name)
                       : type == S_IFDIR ? mkdirat(folder, name, mode)
                                         : mknodat(folder, name, S_IFREG | (mode & 0666), 0);
    return result == 0 ||
           (errno == EEXIST && fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
            (found.st_mode & S_IFMT) == type);
}

/* Opens the folder that is to hold `path`. The first `existing` bytes of the path name a folder
 * that is there, and the rest are made. */
static int make_parents(int top, const char *path, size_t existing)
{
    char *const copy = text_format(".%s", path);
    char *rest = copy + 1 + existing;
    *rest++ = '\0';
    int folder = open_exactly(top, copy, O_DIRECTORY);
    for (char *slash = NULL; folder >= 0 && (slash = strchr(rest, '/')) != NULL; rest = slash + 1) {
        *slash = '\0';
        const int inner = mkdirat(folder, rest, 0755) == 0 || errno == EEXIST
                              ? open_exactly(folder, rest, O_DIRECTORY)
                              : -1;
        io_close(&folder);
        folder = inner;
    }
    free(copy);
    return folder;
}

static bool make_place(int top, const char *path, const struct mount *above, mode_t type,
                       const char *link)
{
    const bool is_private = above != NULL && above->kind == MOUNT_PRIVATE;
    int folder = make_parents(top, path, above != NULL ? above->length : 0);
    const bool made = folder >= 0 && make_point(folder, path_last_name(path), type, link,
                                                is_private ? 0700 : 0755);
    io_close(&folder);
    return made || sandbox_fail("cannot make room for %s in %s: %s; remove what is in its way",
                                path, is_private ? above->source : "the sandbox", strerror(errno));
}

static int clone_tree(int source, uint64_t attributes)
{
    struct mount_attr restricted = {.attr_set = attributes};
    const unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    int tree = open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
    if (tree >= 0 && attributes != 0 &&
        mount_setattr(tree, "", whole, &restricted, sizeof restricted) != 0) {
        io_close(&tree);
    }
    return tree;
}

static int new_tmpfs(void)
{
    int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    const int tree = context >= 0 &&
                             fsconfig(context, FSCONFIG_SET_STRING, "mode", "0755", 0) == 0 &&
                             fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0
                         ? fsmount(context, FSMOUNT_CLOEXEC, ATTRIBUTES_WRITABLE)
                         : -1;
    io_close(&context);
    return tree;
}

static bool attach(int tree, int folder, const char *path, int flags)
{
    int target = tree >= 0 ? open_exactly(folder, path, flags) : -1;
    const bool attached =
        target >= 0 &&
        move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
    io_close(&target);
    return attached;
}

static bool fail_to_mount(const char *path)
{
    return errno == ENOSYS
               ? sandbox_fail(
                     "this kernel cannot make the sandbox's mounts; use Linux 5.12 or later")
               : sandbox_fail_to("mount", path);
}

static bool bind_mount(int top, const struct mount *mount, const struct mount *above,
                       uint64_t attributes)
{
    const int flags = mount->kind == MOUNT_HELD || mount_covers_file(mount) ? O_NOFOLLOW : 0;
    const bool needs_place =
        above == NULL || above->kind == MOUNT_PRIVATE || above->kind == MOUNT_MASK;
    /* The source of a folder on the way to another mount is the very place that is made for it. */
    int source = open_exactly(AT_FDCWD, mount->source, flags);
    struct stat status = {.st_mode = S_IFDIR};
    bool bound = mount->kind == MOUNT_PRIVATE || (source >= 0 && fstat(source, &status) == 0);
    bound =
        bound && (!needs_place || make_place(top, mount->path, above,
                                             S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG, NULL));
    if (bound && mount->kind == MOUNT_PRIVATE) {
        io_close(&source);
        source = open_exactly(AT_FDCWD, mount->source, O_DIRECTORY);
    }
    int tree = bound && source >= 0 ? clone_tree(source, attributes) : -1;
    bound = attach(tree, top, mount->path + 1, flags) || fail_to_mount(mount->path);
    io_close(&tree);
    io_close(&source);
    return bound;
}

/* A hidden folder that has exceptions needs a file system of its own for their mount points. */
static bool has_exceptions(const struct layout *layout, const struct mount *mount)
{
    const struct mount *const end = layout->mounts + layout->count;
    for (const struct mount *later = mount + 1;
         mount->kind == MOUNT_MASK && later < end &&
         strncmp(later->path, mount->path, mount->length) == 0;
         later++) {
        if (later->path[mount->length] == '/') {
            return true;
        }
    }
    return false;
}

static bool add_mount(int top, const struct layout *layout, const struct mount *mount)
{
    const struct mount *const above = layout_above(layout, mount->path);
    if (mount->kind == MOUNT_LINK) {
        return (above != NULL && above->kind != MOUNT_PRIVATE) ||
               make_place(top, mount->path, above, S_IFLNK, mount->source);
    }
    if (has_exceptions(layout, mount)) {
        int tree = new_tmpfs();
        const bool attached = attach(tree, top, mount->path + 1, 0) || fail_to_mount(mount->path);
        io_close(&tree);
        return attached;
    }
    const bool writable = mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE;
    return bind_mount(top, mount, above, writable ? ATTRIBUTES_WRITABLE : ATTRIBUTES_READ_ONLY);
}

static bool bind_in_place(int top, const char *path, uint64_t attributes)
{
    const struct mount mount = {.kind = MOUNT_READ, .path = (char *)path, .source = (char *)path};
    return bind_mount(top, &mount, NULL, attributes);
}

/* The kernel allows a new /proc only in a namespace that has a whole one, so the host's is there.
 * Each task's own then covers it. */
static bool add_kernel_folders(int top)
{
    bool added =
        bind_in_place(top, "/proc", 0) && make_place(top, SHARED_MEMORY, NULL, S_IFDIR, NULL) &&
        make_place(top, "/dev/pts", NULL, S_IFDIR, NULL) &&
        make_place(top, SANDBOX_PINS "/root", NULL, S_IFDIR, NULL) &&
        (fchmodat(top, &SANDBOX_PINS[1], 0, 0) == 0 || sandbox_fail_to("close", SANDBOX_PINS));
    for (size_t index = 0; added && index < COUNT_OF(devices); index++) {
        added = bind_in_place(top, devices[index], ATTRIBUTES_DEVICE);
    }
    for (size_t index = 0; added && index < COUNT_OF(device_links); index++) {
        added = make_place(top, device_links[index][0], NULL, S_IFLNK, device_links[index][1]);
    }
    return added;
}

static bool seal(int top, const char *path)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    int folder = open_exactly(top, path, O_DIRECTORY);
    const bool sealed =
        folder >= 0 && mount_setattr(folder, "", AT_EMPTY_PATH, &read_only, sizeof read_only) == 0;
    io_close(&folder);
    return sealed || fail_to_mount(path);
}

static bool add_mounts(int top, const struct layout *layout)
{
    bool added = add_kernel_folders(top);
    for (size_t index = 0; added && index < layout->count; index++) {
        added = add_mount(top, layout, &layout->mounts[index]);
    }
    for (size_t index = 0; added && index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        added = !(mount->is_sealed || has_exceptions(layout, mount)) || seal(top, mount->path + 1);
    }
    return added && seal(top, ".");
}

/* What is mounted in the tree later then spreads to its copies. */
static bool share_mounts(void)
{
    return mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) == 0 ||
           sandbox_fail_to("share", "the sandbox's mounts");
}

static void return_outside(int outside)
{
    const int error = errno;
    if (setns(outside, CLONE_NEWNS) != 0) {
        /* Every later plan would be made from the wrong files. */
        _exit(EXIT_FAILURE);
    }
    errno = error;
}

static bool build_in_own_namespace(struct mount_tree *tree)
{
    tree->namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    tree->top = tree->namespace >= 0 ? new_tmpfs() : -1;
    if (!attach(tree->top, AT_FDCWD, scratch_staging(), 0)) {
        return fail_to_mount("the sandbox's top folder");
    }
    tree->backing = open_tree(tree->top, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (tree->backing < 0) {
        return fail_to_mount("the sandbox's top folder");
    }
    /* pivot_root puts the old tree over the new one, from where it is then taken off. */
    return add_mounts(tree->top, &tree->layout) &&
           ((fchdir(tree->top) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
             umount2(".", MNT_DETACH) == 0) ||
            sandbox_fail_to("switch to", "the sandbox's top folder")) &&
           share_mounts();
}

struct mount_tree *mount_tree_build(struct layout *layout, struct buffer *fingerprint, int outside)
{
    struct mount_tree *const tree = memory_allocate(sizeof *tree);
    *tree = (struct mount_tree){*layout, *fingerprint, -1, -1, 1, outside, -1, NULL, false};
    *layout = (struct layout){0};
    *fingerprint = (struct buffer){0};
    const bool left = unshare(CLONE_NEWNS) == 0 || sandbox_fail_to("make", "a mount namespace");
    const mode_t mask = umask(022);
    const bool built = left && build_in_own_namespace(tree);
    umask(mask);
    if (left) {
        return_outside(outside);
    }
    if (!built) {
        mount_tree_release(tree);
    }
    return built ? tree : NULL;
}

void mount_tree_release(struct mount_tree *tree)
{
    if (tree != NULL && --tree->users == 0) {
        io_close(&tree->top);
        io_close(&tree->backing);
        io_close(&tree->namespace);
        covers_free(tree->covers);
        layout_free(&tree->layout);
        buffer_free(&tree->fingerprint);
        free(tree);
    }
}

bool mount_tree_attach(const struct mount_tree *tree, const char *source, int target)
{
    int file = open_exactly(AT_FDCWD, source, O_NOFOLLOW);
    int clone = file >= 0 ? clone_tree(file, ATTRIBUTES_READ_ONLY) : -1;
    const bool attached =
        clone >= 0 && setns(tree->namespace, CLONE_NEWNS) == 0 &&
        move_mount(clone, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
    return_outside(tree->outside);
    io_close(&clone);
    io_close(&file);
    return attached;
}

bool mount_tree_detach(const struct mount_tree *tree, const char *path)
{
    char *const parent = path_parent(path);
    int folder = open_exactly(tree->top, parent + 1, O_DIRECTORY);
    const bool detached = folder >= 0 && setns(tree->namespace, CLONE_NEWNS) == 0 &&
                          fchdir(folder) == 0 &&
                          umount2(path_last_name(path), MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
    return_outside(tree->outside);
    io_close(&folder);
    free(parent);
    return detached;
}

bool mount_tree_make_file(const struct mount_tree *tree, const char *path)
{
    const struct mount *const above = layout_covering(&tree->layout, path);
    if (above != NULL && above->kind != MOUNT_PRIVATE) {
        errno = EROFS;
        return false;
    }
    int top = above != NULL ? open_exactly(AT_FDCWD, above->source, O_DIRECTORY)
                            : fcntl(tree->backing, F_DUPFD_CLOEXEC, 0);
    int folder = top >= 0 ? make_parents(top, path + (above != NULL ? above->length : 0), 0) : -1;
    const bool made =
        folder >= 0 &&
        (mknodat(folder, path_last_name(path), S_IFREG | 0444, 0) == 0 || errno == EEXIST);
    io_close(&folder);
    io_close(&top);
    return made;
}

static bool is_in_place(const struct mount_tree *tree, const struct mount *mount)
{
    if (mount->kind == MOUNT_LINK) {
        const struct mount *const above = layout_above(&tree->layout, mount->path);
        return above == NULL || above->kind != MOUNT_PRIVATE ||
               is_link_to(tree->top, mount->path + 1, mount->source);
    }
    int file = open_exactly(tree->top, mount->path + 1, O_NOFOLLOW);
    struct statx status;
    const bool mounted = file >= 0 &&
                         statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0 &&
                         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    io_close(&file);
    return mounted;
}

const char *mount_tree_find_lost(const struct mount_tree *tree, bool only_guarded)
{
    for (size_t index = 0; index < tree->layout.count; index++) {
        const struct mount *const mount = &tree->layout.mounts[index];
        if ((!only_guarded || (mount->guarded && !mount_covers_file(mount))) &&
            !is_in_place(tree, mount)) {
            return mount->path;
        }
    }
    return NULL;
}

/* What a rule opens under /dev/shm is carried over into the command's own. */
static bool mount_shared_memory(const struct layout *layout)
{
    if (layout_covering(layout, SHARED_MEMORY) != NULL) {
        return true;
    }
    int covered = open(SHARED_MEMORY, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int top = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool mounted = covered >= 0 && top >= 0 &&
                   mount("tmpfs", SHARED_MEMORY, "tmpfs", MS_NOSUID | MS_NODEV, NULL) == 0;
    for (size_t index = 0; mounted && index < layout->count; index++) {
        const struct mount *const inner = &layout->mounts[index];
        const char *const rest = path_beneath(SHARED_MEMORY, inner->path);
        if (rest != NULL && inner->kind != MOUNT_LINK &&
            layout_above(layout, inner->path) == NULL) {
            int source = open_exactly(covered, rest, 0);
            int tree = source >= 0 ? clone_tree(source, 0) : -1;
            struct stat status;
            mounted = tree >= 0 && fstat(source, &status) == 0 &&
                      make_place(top, inner->path, NULL,
                                 S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG, NULL) &&
                      attach(tree, top, inner->path + 1, 0);
            io_close(&tree);
            io_close(&source);
        }
    }
    io_close(&top);
    io_close(&covered);
    return mounted || sandbox_fail_to("mount", SHARED_MEMORY);
}

bool mount_tree_enter(const struct mount_tree *tree, bool devices_too)
{
    /* root needs no capability to write to /proc/sys. */
    const unsigned long proc = MS_NOSUID | MS_NODEV | MS_NOEXEC | (geteuid() == 0 ? MS_RDONLY : 0);
    /* As slaves, its mounts take what is mounted in the tree, and pass nothing back. */
    if (setns(tree->namespace, CLONE_NEWNS) != 0 || unshare(CLONE_NEWNS) != 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0) {
        return sandbox_fail_to("enter", "the sandbox's mount namespace");
    }
    if (mount("proc", "/proc", "proc", proc, NULL) != 0) {
        return errno == EPERM
                   ? sandbox_fail("cannot mount /proc, because parts of the host's are covered; in "
                                  "a container, use --security-opt systempaths=unconfined")
                   : sandbox_fail_to("mount", "/proc");
    }
    return !devices_too || (mount_shared_memory(&tree->layout) &&
                            (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                                   "newinstance,ptmxmode=0666,mode=620") == 0 ||
                             sandbox_fail_to("mount", "/dev/pts")));
}
