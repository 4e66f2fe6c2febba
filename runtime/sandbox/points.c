#include "runtime/sandbox/points.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_link_to(int folder, const char *name, const char *text)
{
    char found[PATH_MAX] = "";
    return readlinkat(folder, name, found, sizeof found - 1) > 0 && strcmp(found, text) == 0;
}

static mode_t type_needed(const struct mount *mount)
{
    struct stat source;
    if (mount->kind == MOUNT_LINK) {
        return S_IFLNK;
    }
    const bool file = mount->kind != MOUNT_PRIVATE && stat(mount->source, &source) == 0 &&
                      !S_ISDIR(source.st_mode);
    return file ? S_IFREG : S_IFDIR;
}

/* Another launch may be doing the same, so what counts is what is there afterwards. */
static bool make_point(int folder, const char *name, const struct mount *mount)
{
    const mode_t type = type_needed(mount);
    struct stat found;
    if (fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0) {
        if ((found.st_mode & S_IFMT) == type &&
            (type != S_IFLNK || is_link_to(folder, name, mount->source))) {
            return true;
        }
        if (unlinkat(folder, name, S_ISDIR(found.st_mode) ? AT_REMOVEDIR : 0) != 0 &&
            errno != ENOENT) {
            return false;
        }
    }
    const int result = type == S_IFLNK   ? symlinkat(mount->source, folder, name)
                       : type == S_IFDIR ? mkdirat(folder, name, 0700)
                                         : mknodat(folder, name, S_IFREG | 0600, 0);
    return result == 0 ||
           (errno == EEXIST && fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
            (found.st_mode & S_IFMT) == type);
}

/* root owns the host's devices, and needs no capability to change their modes. */
static void protect_devices(void)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    if (geteuid() == 0 &&
        syscall(SYS_mount_setattr, AT_FDCWD, "/dev", 0U, &read_only, sizeof read_only) != 0) {
        sandbox_fail("cannot protect /dev from root: %s; use Linux 5.12 or later, or another user",
                     strerror(errno));
    }
}

/* A command can close its own home or /tmp, or a folder in them on the way to the workspace. No
 * later command could then start and open it again. */
static void reopen(const char *source)
{
    int folder = open_exactly(source);
    struct stat status;
    if (folder >= 0 && fstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
        (status.st_mode & S_IRWXU) != S_IRWXU) {
        fchmodat(folder, ".", (status.st_mode & ~(mode_t)S_IFMT) | S_IRWXU, 0);
    }
    io_close(&folder);
}

void points_prepare(const struct layout *layout)
{
    protect_devices();
    for (size_t index = 0; index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        const struct mount *const above = layout_above(layout, mount->path);
        if (above != NULL && above->kind == MOUNT_PRIVATE) {
            int folder = open_exactly(above->source);
            if (folder < 0 || !make_point(folder, path_last_name(mount->path), mount)) {
                sandbox_fail("cannot make room for %s in %s: %s; remove what is in its way",
                             mount->path, above->source, strerror(errno));
            }
            io_close(&folder);
        }
        if (mount->kind == MOUNT_PRIVATE) {
            reopen(mount->source);
        }
    }
}
