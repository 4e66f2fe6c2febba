/* bubblewrap reads the whole table of mounts after each one that it makes, so its time grows with
 * the square of their number. A graft costs the same however many there are. */
#include "runtime/sandbox/graft.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_own_namespace(void)
{
    static bool own;
    own = own || unshare(CLONE_NEWNS) == 0;
    return own;
}

/* It has every restriction already, so that bubblewrap does not try to add one. */
static bool attach(int source, int target, bool writable)
{
    struct mount_attr restricted = {
        .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0U : MOUNT_ATTR_RDONLY),
    };
    const unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    int tree = (int)syscall(SYS_open_tree, source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
    const bool attached =
        tree >= 0 &&
        syscall(SYS_mount_setattr, tree, "", whole, &restricted, sizeof restricted) == 0 &&
        syscall(SYS_move_mount, tree, "", target, "",
                MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
    io_close(&tree);
    return attached;
}

static void hold_link(const char *path)
{
    int link = has_own_namespace() ? open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (link < 0 || !attach(link, link, false)) {
        sandbox_fail("cannot protect the symbolic link %s: %s; put what it leads to in its place",
                     path, strerror(errno));
    }
    io_close(&link);
}

static bool lies_in_host_folder(const struct layout *layout, const struct mount *mount)
{
    const struct mount *const above = layout_above(layout, mount->path);
    if (above == NULL || (above->kind != MOUNT_READ && above->kind != MOUNT_WRITE)) {
        return false;
    }
    /* bubblewrap makes all that is under a read-only bind read-only. */
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_MASK ||
           (mount->kind == MOUNT_WRITE && above->kind == MOUNT_WRITE);
}

/* bubblewrap starts among the grafts, and needs its libraries, and whatever a wrapper runs. */
static bool bubblewrap_may_need(const struct layout *layout, const struct mount *mount,
                                const char *program)
{
    const struct mount *const above = layout_above(layout, mount->path);
    return path_beneath(mount->path, program) != NULL ||
           (place_holds_system(above->path) && strcmp(above->path, "/etc") != 0);
}

/* Whether grafting a folder would hide another mount's source, or take away its right to write. */
static bool covers_a_source(const struct layout *layout, const struct mount *mount)
{
    for (size_t index = 0; mount->kind != MOUNT_WRITE && index < layout->count; index++) {
        const struct mount *const other = &layout->mounts[index];
        const bool needs_it = mount->kind == MOUNT_MASK
                                  ? other->kind != MOUNT_MASK && other->kind != MOUNT_LINK
                                  : other->kind == MOUNT_WRITE || other->kind == MOUNT_PRIVATE;
        if (needs_it && path_beneath(mount->path, other->source) != NULL) {
            return true;
        }
    }
    return false;
}

/* By descriptor, so that a running command cannot swap in a link after the plan. */
static bool graft(const struct layout *layout, const struct mount *mount)
{
    int target = has_own_namespace() ? open_exactly(mount->path) : -1;
    int source = open_exactly(mount->source);
    struct stat status;
    const bool grafted = target >= 0 && source >= 0 && fstat(target, &status) == 0 &&
                         !(S_ISDIR(status.st_mode) && covers_a_source(layout, mount)) &&
                         attach(source, target, mount->kind == MOUNT_WRITE);
    io_close(&source);
    io_close(&target);
    return grafted;
}

void graft_mounts(struct layout *layout, const char *program)
{
    for (size_t index = 0; index < layout->count; index++) {
        struct mount *const mount = &layout->mounts[index];
        if (mount->kind == MOUNT_HELD) {
            hold_link(mount->path);
            mount->grafted = true;
        } else if (lies_in_host_folder(layout, mount) &&
                   !bubblewrap_may_need(layout, mount, program)) {
            mount->grafted = graft(layout, mount);
        }
    }
}
