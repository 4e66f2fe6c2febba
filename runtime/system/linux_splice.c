#include "runtime/system/system.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* What a socket's send buffer can still take. Bytes past that would have to be copied, so a full
 * buffer gets only as many as it takes for the caller to notice. */
static size_t room_in(int socket, size_t limit)
{
    enum { LEAST_BYTES = 4096 };
    uint32_t memory[SK_MEMINFO_VARS];
    socklen_t size = sizeof memory;
    if (getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &size) != 0) {
        return limit;
    }
    const size_t capacity = memory[SK_MEMINFO_SNDBUF];
    const size_t room = capacity - size_min(capacity, memory[SK_MEMINFO_WMEM_QUEUED]);
    return size_min(limit, room > LEAST_BYTES ? room : LEAST_BYTES);
}

ssize_t system_splice(int from, int to, size_t limit, struct buffer *unsent)
{
    /* It is empty between calls, so one serves every socket. */
    static int ends[2] = {-1, -1};
    if (ends[0] < 0) {
        if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
            return 0;
        }
        system_widen_pipe(ends[0]);
    }
    const ssize_t taken = splice(from, NULL, ends[1], NULL, room_in(to, limit), SPLICE_F_NONBLOCK);
    if (taken <= 0) {
        return taken == 0 || errno == EAGAIN || errno == EINTR ? 0 : -1;
    }
    const ssize_t sent = splice(ends[0], NULL, to, NULL, (size_t)taken, SPLICE_F_NONBLOCK);
    const size_t left = (size_t)(sent > 0 ? taken - sent : taken);
    if (left > 0) {
        if (!io_read_exactly(ends[0], buffer_reserve(unsent, left), left)) {
            io_close(&ends[0]);
            io_close(&ends[1]);
            return -1;
        }
        buffer_commit(unsent, left);
    }
    return taken;
}

ssize_t system_peek_pipe(int descriptor, char *data, size_t size)
{
    int copy[2];
    if (pipe2(copy, O_CLOEXEC) != 0) {
        return -1;
    }
    const ssize_t count = tee(descriptor, copy[1], size, SPLICE_F_NONBLOCK);
    const bool copied = count >= 0 && io_read_exactly(copy[0], data, (size_t)count);
    io_close(&copy[0]);
    io_close(&copy[1]);
    return copied ? count : -1;
}

size_t system_splice_to_pipe(int socket, int pipe, size_t length)
{
    size_t moved = 0;
    ssize_t count = 0;
    /* splice holds the pipe's lock while it waits for the socket, which stops even a non-blocking
     * reader of the pipe. That reader may be the server that feeds the socket, so poll waits. */
    while (moved < length && poll(&(struct pollfd){socket, POLLIN, 0}, 1, -1) > 0 &&
           (count = splice(socket, NULL, pipe, NULL, length - moved, 0)) > 0) {
        moved += (size_t)count;
    }
    return moved;
}

ssize_t system_file_to_pipe(int file, uint64_t offset, int pipe, size_t length)
{
    return splice(file, &(loff_t){(loff_t)offset}, pipe, NULL, length, SPLICE_F_NONBLOCK);
}
