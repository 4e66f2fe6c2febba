#include "runtime/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { READ_SIZE = 16 * 1024 };

bool io_write_all(int descriptor, const void *data, size_t length)
{
    size_t done = 0;
    while (done < length) {
        const ssize_t count = write(descriptor, (const char *)data + done, length - done);
        if (count < 0 && errno != EINTR) {
            return false;
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static ssize_t read_some(int descriptor, char *data, size_t length)
{
    ssize_t count = 0;
    do {
        count = read(descriptor, data, length);
    } while (count < 0 && errno == EINTR);
    return count;
}

bool io_read_exactly(int descriptor, void *data, size_t length)
{
    size_t done = 0;
    while (done < length) {
        const ssize_t count = read_some(descriptor, (char *)data + done, length - done);
        if (count <= 0) {
            errno = count == 0 ? EPIPE : errno;
            return false;
        }
        done += (size_t)count;
    }
    return true;
}

bool io_read_all(int descriptor, size_t limit, struct buffer *contents)
{
    const size_t start = contents->length;
    while (contents->length - start <= limit) {
        const ssize_t count = read_some(descriptor, buffer_reserve(contents, READ_SIZE), READ_SIZE);
        if (count <= 0) {
            return count == 0;
        }
        buffer_commit(contents, (size_t)count);
    }
    errno = EFBIG;
    return false;
}

bool io_read_file(int folder, const char *path, int flags, size_t limit, struct buffer *contents)
{
    int file = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | flags);
    struct stat status;
    const bool opened = file >= 0 && fstat(file, &status) == 0;
    errno = opened ? EISDIR : errno;
    const bool whole = opened && S_ISREG(status.st_mode) && io_read_all(file, limit, contents);
    io_close(&file);
    return whole;
}

bool io_is_absent(int error)
{
    return error == ENOENT || error == ENOTDIR;
}

bool io_is_missing(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 && io_is_absent(errno);
}

void io_close(int *descriptor)
{
    if (*descriptor >= 0) {
        const int error = errno;
        close(*descriptor);
        *descriptor = -1;
        errno = error;
    }
}

bool io_make_folders(const char *path, mode_t mode)
{
    char *const partial = memory_copy_text(path);
    int cause = ENOENT;
    for (char *slash = strchr(partial, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        cause = mkdir(partial, mode) != 0 && errno != ENOENT && errno != EEXIST ? errno : cause;
        *slash = '/';
    }
    free(partial);
    struct stat status;
    const bool made = mkdir(path, mode) == 0 ||
                      (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode));
    /* What kept a parent from being made says more than that it is missing. */
    errno = errno == ENOENT ? cause : errno;
    return made;
}

DIR *io_open_listing(int folder, const char *path, int flags)
{
    int descriptor = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    DIR *const listing = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (listing == NULL) {
        io_close(&descriptor);
    }
    return listing;
}

const struct dirent *io_next_entry(DIR *listing)
{
    const struct dirent *entry = NULL;
    do {
        errno = 0;
        entry = readdir(listing);
    } while (entry != NULL &&
             (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

uint64_t io_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
