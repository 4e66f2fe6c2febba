#include "runtime/base/locked_file.h"

#include "runtime/base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 5000, LOCK_RETRY_MS = 1, FILE_BYTES_MAX = 16 * 1024 * 1024 };

/* The last holder may have renamed or removed the file. */
static bool is_still_at(int file, const char *path)
{
    struct stat held;
    struct stat named;
    return fstat(file, &held) == 0 && lstat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

int locked_file_try_lock(const char *path)
{
    int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0) {
        return -1;
    }
    const bool locked = flock(file, LOCK_EX | LOCK_NB) == 0;
    if (locked && is_still_at(file, path)) {
        return file;
    }
    io_close(&file);
    if (locked || errno == EWOULDBLOCK) {
        errno = ETIMEDOUT;
    }
    return -1;
}

int locked_file_lock(const char *path)
{
    const uint64_t deadline = io_now_ms() + LOCK_WAIT_MS;
    int file = -1;
    while ((file = locked_file_try_lock(path)) < 0 && errno == ETIMEDOUT &&
           io_now_ms() < deadline) {
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    return file;
}

const char *locked_file_lock_error(int error)
{
    return error == ETIMEDOUT ? "another process holds this file's lock, and the wait timed out"
                              : strerror(error);
}

static bool publish(const char *path, struct bytes contents, mode_t mode, bool durable)
{
    char *const draft = text_format("%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    const bool published = file >= 0 && fchmod(file, mode) == 0 &&
                           io_write_all(file, contents.data, contents.length) &&
                           (!durable || fsync(file) == 0) && rename(draft, path) == 0;
    if (file >= 0 && !published) {
        const int error = errno;
        unlink(draft);
        errno = error;
    }
    io_close(&file);
    free(draft);
    return published;
}

bool locked_file_publish(const char *path, struct bytes contents)
{
    return publish(path, contents, 0600, false);
}

bool locked_file_replace(const char *path, struct bytes contents, mode_t mode)
{
    return publish(path, contents, mode, true);
}

bool error_is_out_of_reach(int error)
{
    /* FreeBSD refuses to follow a link with EMLINK. */
    return io_is_absent(error) || error == EACCES || error == EPERM || error == ELOOP ||
           error == EMLINK || error == ENAMETOOLONG;
}

bool locked_file_read(const char *path, struct buffer *contents)
{
    return io_read_file(AT_FDCWD, path, 0, FILE_BYTES_MAX, contents) || io_is_absent(errno);
}

bool locked_file_list(const char *folder, struct strings *names)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        return io_is_absent(errno);
    }
    for (int index = 0; index < count; index++) {
        if (entries[index]->d_name[0] != '.') {
            strings_add(names, entries[index]->d_name);
        }
        free(entries[index]);
    }
    free(entries);
    return true;
}
