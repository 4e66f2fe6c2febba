/* Files that several processes share: locks and whole replacement. All of it blocks. Each
 * function that can fail returns false or -1, and sets errno. */
#ifndef RUNTIME_BASE_LOCKED_FILE_H
#define RUNTIME_BASE_LOCKED_FILE_H

#include "runtime/base/buffer.h"

#include <sys/types.h>

/* Opens a private file for appending, made if it is missing, and locks it until it is closed. Waits
 * up to 5 s for another holder, and then fails with ETIMEDOUT. */
int locked_file_lock(const char *path);

/* The same, but it fails with ETIMEDOUT at once. A step on libuv's pool must use this one, since
 * the few threads there serve all work; see `retry` in offload.h. */
int locked_file_try_lock(const char *path);

/* Describes an errno from either of those, in place of strerror. */
const char *locked_file_lock_error(int error);

/* Puts `contents` at `path` in one step, with mode 0600. */
bool locked_file_publish(const char *path, struct bytes contents);

/* Puts `contents` at `path` in one step, with `mode`, once they are on the disk. */
bool locked_file_replace(const char *path, struct bytes contents, mode_t mode);

/* Appends a published file. One that has gone since it was listed reads as empty. */
bool locked_file_read(const char *path, struct buffer *contents);

/* Adds the names in a folder, sorted, leaving out those that start with a dot. A folder that is not
 * there has none. */
bool locked_file_list(const char *folder, struct strings *names);

/* Whether `error` says that a path is absent or closed to this user. After any other, such as a
 * shortage or a bad disk, nothing is known of the path. */
bool error_is_out_of_reach(int error);

#endif
