#include "runtime/files/inode.h"

#include "runtime/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

/* AT_HANDLE_FID, from Linux 6.5. With it, overlayfs and others give a handle too. */
enum { HANDLE_FOR_COMPARING = 0x200 };

/* A file handle holds the inode's generation. Unlike the birth time, it survives overlayfs copying
 * a folder to its upper layer. FUSE makes a new handle whenever the kernel forgets an inode. */
uint64_t inode_generation(int file)
{
    struct file_handle *const handle = memory_zeroed(sizeof *handle + MAX_HANDLE_SZ);
    struct statfs disk;
    int mount = 0;
    uint64_t generation = 0;
    handle->handle_bytes = MAX_HANDLE_SZ;
    if (fstatfs(file, &disk) == 0 && disk.f_type != FUSE_SUPER_MAGIC &&
        (name_to_handle_at(file, "", handle, &mount, AT_EMPTY_PATH | HANDLE_FOR_COMPARING) == 0 ||
         (errno == EINVAL && name_to_handle_at(file, "", handle, &mount, AT_EMPTY_PATH) == 0))) {
        for (size_t index = 0; index < handle->handle_bytes; index++) {
            generation = (generation ^ handle->f_handle[index]) * UINT64_C(0x9E3779B97F4A7C15);
        }
    }
    free(handle);
    return generation;
}

bool inode_exchange(int folder, const char *first, const char *second)
{
    return renameat2(folder, first, folder, second, RENAME_EXCHANGE) == 0;
}

bool inode_reserve(int file, uint64_t size)
{
    return size == 0 || fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) == 0 ||
           errno == EOPNOTSUPP;
}

bool inode_lease(int file)
{
    /* The kernel signals the holder when another program waits. SIGIO would end this process, and
     * SIGURG is ignored by default. */
    const int access = fcntl(file, F_GETFL);
    return access >= 0 && fcntl(file, F_SETSIG, SIGURG) == 0 &&
           fcntl(file, F_SETLEASE, (access & O_ACCMODE) == O_RDONLY ? F_RDLCK : F_WRLCK) == 0;
}

bool inode_awaits_writer(int file)
{
    return fcntl(file, F_GETLEASE) == F_UNLCK;
}

struct attributes {
    char names[XATTR_LIST_MAX];
    char wanted[XATTR_SIZE_MAX];
    char present[XATTR_SIZE_MAX];
};

/* A security label may be impossible to set, and yet be right already. */
static bool copy_attribute(int original, int copy, const char *name, struct attributes *room)
{
    const ssize_t size = fgetxattr(original, name, room->wanted, sizeof room->wanted);
    return size >= 0 && ((fgetxattr(copy, name, room->present, sizeof room->present) == size &&
                          memcmp(room->wanted, room->present, (size_t)size) == 0) ||
                         fsetxattr(copy, name, room->wanted, (size_t)size, 0) == 0);
}

static bool copy_flags(int original, int copy)
{
    const int kept = FS_NODUMP_FL | FS_NOATIME_FL | FS_SYNC_FL;
    int wanted = 0;
    int present = 0;
    if (ioctl(original, FS_IOC_GETFLAGS, &wanted) != 0 ||
        ioctl(copy, FS_IOC_GETFLAGS, &present) != 0 || ((wanted ^ present) & kept) == 0) {
        return true;
    }
    present = (present & ~kept) | (wanted & kept);
    return ioctl(copy, FS_IOC_SETFLAGS, &present) == 0;
}

/* A user namespace shows every other user as `nobody`, which may be the caller's own number. Only
 * the real owner may set O_NOATIME. */
static bool is_owner(int file)
{
    return fcntl(file, F_SETFL, O_NONBLOCK | O_NOATIME) == 0;
}

bool inode_copy_attributes(int original, int copy)
{
    struct attributes *const room = memory_allocate(sizeof *room);
    /* A new file inherits its folder's default access list, which the original may not have. */
    bool copied = fremovexattr(copy, "system.posix_acl_access") == 0 || errno == ENODATA ||
                  errno == EOPNOTSUPP;
    const ssize_t length = flistxattr(original, room->names, sizeof room->names);
    copied = copied && (length >= 0 || errno == EOPNOTSUPP);
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(room->names + at) + 1) {
        copied = copy_attribute(original, copy, room->names + at, room) && copied;
    }
    free(room);
    return copy_flags(original, copy) && copied && is_owner(original);
}

bool inode_birth(int file, uint64_t *birth)
{
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0) {
        return false;
    }
    *birth = (status.stx_mask & STATX_BTIME) != 0
                 ? (uint64_t)status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec
                 : 0;
    return true;
}

bool inode_mark_in_use(int file)
{
    return fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
}

bool inode_is_in_use(int file)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
