#include "runtime/system/changes.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { ZFS_MAGIC = 0x2fc12fc1, READS_MAX = 1024 };

int changes_open(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

bool changes_are_local(int file)
{
    static const uint32_t local[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,     F2FS_SUPER_MAGIC,
        ZFS_MAGIC,        TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC,
    };
    struct statfs status = {0};
    bool found = false;
    fstatfs(file, &status);
    for (size_t index = 0; index < COUNT_OF(local); index++) {
        found |= (uint32_t)status.f_type == local[index];
    }
    return found;
}

bool changes_follow(int changes, const char *path, enum change_scope scope)
{
    const uint32_t events = IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF |
                            (scope == CHANGES_CONTENTS ? IN_MODIFY | IN_ATTRIB : 0);
    int file = open(path, O_PATH | O_CLOEXEC);
    const bool added = file >= 0 && inotify_add_watch(changes, path, events | IN_MASK_ADD) >= 0;
    const bool local = added && changes_are_local(file);
    errno = added ? ENOTSUP : errno;
    io_close(&file);
    return local;
}

bool changes_drain(int changes, const char *pattern)
{
    alignas(struct inotify_event) char events[4096];
    bool relevant = false;
    ssize_t length = 0;
    for (int reads = 0; reads < READS_MAX && (length = read(changes, events, sizeof events)) > 0;
         reads++) {
        for (size_t at = 0; at < (size_t)length;) {
            const struct inotify_event *const event = (const struct inotify_event *)(events + at);
            relevant |= event->len == 0 || fnmatch(pattern, event->name, 0) == 0;
            at += sizeof *event + event->len;
        }
    }
    return relevant;
}
