#include "helpers/history/watch.h"

#include "runtime/base/io.h"
#include "runtime/system/changes.h"

#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WATCHES_MAX = 100000, OLD_KERNELS_LIMIT = 8192 };

size_t watch_allowance(void)
{
    struct buffer text = {0};
    const size_t limit =
        io_read_file(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", 0, 64, &text)
            ? strtoul(buffer_text(&text), NULL, 10)
            : OLD_KERNELS_LIMIT;
    buffer_free(&text);
    return size_min(limit / 2, WATCHES_MAX);
}

static int add(int queue, int file, uint32_t more_events)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    const uint32_t events =
        IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_EXCL_UNLINK | more_events;
    return changes_are_local(file) ? inotify_add_watch(queue, path, events) : -1;
}

int watch_add(int queue, int file)
{
    return add(queue, file, IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE);
}

int watch_add_names(int queue, int folder)
{
    return add(queue, folder, 0);
}

static enum watch_event kind_of(uint32_t mask)
{
    if ((mask & (IN_Q_OVERFLOW | IN_UNMOUNT)) != 0) {
        return WATCH_OVERFLOW;
    }
    if ((mask & IN_IGNORED) != 0) {
        return WATCH_ENDED;
    }
    if ((mask & IN_ISDIR) != 0 && (mask & (IN_CREATE | IN_MOVED_TO)) != 0) {
        return WATCH_NEW_FOLDER;
    }
    return (mask & IN_CLOSE_WRITE) != 0 ? WATCH_WRITTEN : WATCH_CHANGED;
}

/* It reads only what is queued now, since a command can add events for ever. */
void watch_read(int queue, watch_event_fn *on_event)
{
    alignas(struct inotify_event) char events[16384];
    int queued = 0;
    ioctl(queue, FIONREAD, &queued);
    for (ssize_t length = 0; queued > 0 && (length = read(queue, events, sizeof events)) > 0;
         queued -= (int)length) {
        for (size_t at = 0; at < (size_t)length;) {
            const struct inotify_event *const event = (const struct inotify_event *)(events + at);
            on_event(event->wd, kind_of(event->mask), event->len > 0 ? event->name : "");
            at += sizeof *event + event->len;
        }
    }
}
