/* The kernel's notices of changed files. meson picks linux_watch.c or freebsd_watch.c. */
#ifndef HELPERS_HISTORY_WATCH_H
#define HELPERS_HISTORY_WATCH_H

#include <stdbool.h>
#include <stddef.h>

enum watch_event {
    WATCH_CHANGED,
    WATCH_WRITTEN,    /* The file's times may not show it, as after a write through mmap. */
    WATCH_NEW_FOLDER, /* It was made or moved here, and can already hold anything. */
    WATCH_ENDED,
    WATCH_OVERFLOW,
};

/* `name` is empty if the event is about the watched file or folder itself. */
typedef void watch_event_fn(int watch, enum watch_event event, const char *name);

/* How many watches this process may take, and still leave enough for the user's other programs. */
size_t watch_allowance(void);

/* Watches an open file, or an open folder and its entries. `queue` is from changes_open. Returns
 * the watch's number, which is the same for the same inode; or -1 if changes would go unannounced.
 */
int watch_add(int queue, int file);

/* The same, but only for entries that come to an open folder or leave it. */
int watch_add_names(int queue, int folder);

/* Reads the queued events, without waiting for more. */
void watch_read(int queue, watch_event_fn *on_event);

#endif
