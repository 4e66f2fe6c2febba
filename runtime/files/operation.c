#include "runtime/files/operation.h"

#include "runtime/base/io.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

/* Long enough for another helper's lease to end. A command could hold one for 45 s. */
enum { LEASED_WAIT_MS = 250 };

static enum file_status status_of(int error)
{
    switch (error) {
    case EXDEV:
    case ELOOP:
    case ENAMETOOLONG:
        return FILE_PATH_REFUSED;
    case ENOENT:
    case ENOTDIR:
        return FILE_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return FILE_ACCESS_DENIED;
    case EISDIR:
        return FILE_NOT_REGULAR;
    case EWOULDBLOCK:
        return FILE_BUSY;
    default:
        return FILE_FAILED;
    }
}

void file_fail(struct file_answer *answer)
{
    answer->error = errno;
    answer->status = status_of(errno);
    answer->mode = errno == EISDIR ? S_IFDIR : answer->mode;
}

int file_open_leased(int folder, const char *path, int flags)
{
    const uint64_t deadline = io_now_ms() + LEASED_WAIT_MS;
    int file = -1;
    while ((file = system_open_beneath(folder, path, flags | O_NONBLOCK | O_NOCTTY, 0)) < 0 &&
           errno == EWOULDBLOCK && io_now_ms() < deadline) {
        poll(NULL, 0, 1);
    }
    return file;
}

bool file_read_at(int file, uint64_t offset, size_t size, struct buffer *content)
{
    ssize_t count = 1;
    while (count > 0 && content->length < size) {
        const size_t left = size - content->length;
        count = pread(file, buffer_reserve(content, left), left, (off_t)(offset + content->length));
        buffer_commit(content, count > 0 ? (size_t)count : 0);
    }
    return count >= 0;
}

bool file_fill(int file, struct bytes content, int (*flush)(int file))
{
    if (!io_write_all(file, content.data, content.length)) {
        return false;
    }
    /* The kernel's own stamps are coarse, so a revision could otherwise recur. */
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(file, times);
    /* Otherwise a power cut could leave the name on a file whose content never arrived. A network
     * file system also reports a full disk no earlier than this. */
    return flush(file) == 0;
}

static int open_if_regular(int root, const char *path, int flags, struct stat *status,
                           struct file_answer *answer)
{
    int file = flags == O_PATH ? system_open_beneath(root, path, flags, 0)
                               : file_open_leased(root, path, flags);
    if (file < 0 || fstat(file, status) != 0) {
        file_fail(answer);
    } else {
        answer->mode = status->st_mode;
        answer->status = S_ISREG(status->st_mode) ? FILE_OK : FILE_NOT_REGULAR;
    }
    if (answer->status != FILE_OK) {
        io_close(&file);
    }
    return file;
}

int file_open_regular(int root, const char *path, struct stat *status, struct file_answer *answer)
{
    /* Opening a device or a FIFO has effects of its own, so look first. */
    int look = open_if_regular(root, path, O_PATH, status, answer);
    if (look < 0) {
        return -1;
    }
    io_close(&look);
    return open_if_regular(root, path, O_RDONLY, status, answer);
}

bool file_take_input(const struct file_call *call, struct buffer *input, struct file_answer *answer)
{
    const size_t length = (size_t)call->request->input_length;
    if (!io_read_exactly(call->input, buffer_reserve(input, length), length)) {
        file_fail(answer);
        return false;
    }
    buffer_commit(input, length);
    return true;
}

bool file_fits(const struct file_request *request, uint64_t size, enum file_limit limit,
               struct file_answer *answer)
{
    const bool fits = request->limits[limit] == 0 || size <= request->limits[limit];
    if (!fits) {
        answer->status = FILE_TOO_LARGE;
        answer->limit = limit;
        answer->file_size = size;
    }
    return fits;
}

uint64_t file_revision(const struct stat *status)
{
    const uint64_t facts[] = {
        status->st_dev,
        status->st_ino,
        (uint64_t)status->st_size,
        (uint64_t)status->st_mtim.tv_sec,
        (uint64_t)status->st_mtim.tv_nsec,
        (uint64_t)status->st_ctim.tv_sec,
        (uint64_t)status->st_ctim.tv_nsec,
    };
    /* Each step is a bijection, so a change in any one fact always changes the result. */
    uint64_t revision = 0;
    for (size_t index = 0; index < COUNT_OF(facts); index++) {
        revision = (revision ^ facts[index]) * UINT64_C(0x9E3779B97F4A7C15);
        revision ^= revision >> 32;
    }
    return revision;
}

bool file_read_in(const char *root, const char *name, size_t limit, struct buffer *contents)
{
    struct stat status;
    struct file_answer answer = {0};
    int folder = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int file = folder >= 0 ? file_open_regular(folder, name, &status, &answer) : -1;
    const bool is_read = file >= 0 && io_read_all(file, limit, contents);
    io_close(&file);
    io_close(&folder);
    return is_read;
}
