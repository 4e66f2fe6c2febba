/* Blocking input and output, for helper processes, worker threads, start-up and the command line.
 * Each of these that can fail returns false and sets errno. */
#ifndef RUNTIME_BASE_IO_H
#define RUNTIME_BASE_IO_H

#include "runtime/base/buffer.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/types.h>

bool io_write_all(int descriptor, const void *data, size_t length);

/* Fails with EPIPE if the file ends first. */
bool io_read_exactly(int descriptor, void *data, size_t length);

/* Appends everything up to the end of the file. Fails with EFBIG past `limit` bytes. */
bool io_read_all(int descriptor, size_t limit, struct buffer *contents);

/* Appends the regular file at `path`, which openat opens with `flags` added. It never waits on a
 * FIFO. Fails with EISDIR for any other kind of file, and with EFBIG past `limit` bytes. */
bool io_read_file(int folder, const char *path, int flags, size_t limit, struct buffer *contents);

/* Whether an errno says that nothing is at a path. */
bool io_is_absent(int error);

/* Whether nothing is at `path`, not even a link. After any other error, something may be. */
bool io_is_missing(const char *path);

/* Closes *descriptor unless it is -1, and makes it -1. Keeps errno. */
void io_close(int *descriptor);

/* Makes a folder and any missing parents, each with `mode`. One that exists is fine. */
bool io_make_folders(const char *path, mode_t mode);

/* Opens a listing of the folder at `path`, which openat opens with `flags` added; or gives NULL. */
DIR *io_open_listing(int folder, const char *path, int flags);

/* The next entry other than "." and "..", or NULL, with errno 0 if the listing is complete. */
const struct dirent *io_next_entry(DIR *listing);

/* Milliseconds on the monotonic clock. */
uint64_t io_now_ms(void);

#endif
