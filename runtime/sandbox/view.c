#include "runtime/sandbox/view.h"

#include "runtime/base/io.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

int view_open(int top, const char *path, bool follow)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW),
                                 .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, top, path, &how, sizeof how);
}

bool view_look(int top, const char *path, bool follow, struct view_entry *entry)
{
    int file = view_open(top, path, follow);
    struct statx more;
    struct statvfs mount;
    const bool found = file >= 0 && fstat(file, &entry->status) == 0 &&
                       statx(file, "", AT_EMPTY_PATH, STATX_MNT_ID, &more) == 0 &&
                       fstatvfs(file, &mount) == 0;
    if (found) {
        entry->mount = more.stx_mnt_id;
        entry->is_mount_point = (more.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
        entry->is_read_only = (mount.f_flag & ST_RDONLY) != 0;
    }
    io_close(&file);
    return found;
}
