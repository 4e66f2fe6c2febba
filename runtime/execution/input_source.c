#include "runtime/execution/input_source.h"

#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_null_device(const struct stat *status)
{
    struct stat null;
    return S_ISCHR(status->st_mode) && stat("/dev/null", &null) == 0 &&
           null.st_rdev == status->st_rdev;
}

struct input_source input_source_open(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) != 0 || is_null_device(&status) || isatty(STDIN_FILENO) ||
        (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY) {
        return (struct input_source){.kind = INPUT_NONE, .ended = true};
    }
    const off_t start = S_ISREG(status.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    const enum input_kind kind = start >= 0                 ? INPUT_FILE
                                 : S_ISFIFO(status.st_mode) ? INPUT_PIPE
                                 : S_ISSOCK(status.st_mode) ? INPUT_SOCKET
                                                            : INPUT_STREAM;
    return (struct input_source){.kind = kind, .start = start};
}

static bool is_peeking(const struct input_source *source)
{
    return source->kind == INPUT_PIPE || source->kind == INPUT_SOCKET;
}

/* A peek starts at the first byte that was not taken, so the last piece must be gone first. */
bool input_source_has_room(const struct input_source *source)
{
    const uint64_t ahead = source->offered - source->consumed;
    return !source->ended &&
           (is_peeking(source) ? ahead == 0 : ahead + INPUT_PIECE_BYTES <= INPUT_AHEAD_BYTES);
}

static ssize_t read_piece(struct input_source *source, char *room)
{
    if (source->kind == INPUT_FILE) {
        return pread(STDIN_FILENO, room, INPUT_PIECE_BYTES, source->start + (off_t)source->offered);
    }
    if (is_peeking(source) && source->consumed < INPUT_EXACT_BYTES) {
        const ssize_t count =
            source->kind == INPUT_PIPE
                ? system_peek_pipe(STDIN_FILENO, room, INPUT_PIECE_BYTES)
                : recv(STDIN_FILENO, room, INPUT_PIECE_BYTES, MSG_PEEK | MSG_DONTWAIT);
        if (count >= 0 || errno != ENOSYS) {
            return count;
        }
    }
    source->kind = INPUT_STREAM;
    return read(STDIN_FILENO, room, INPUT_PIECE_BYTES);
}

bool input_source_offer(struct input_source *source, struct buffer *piece)
{
    buffer_drop(piece, piece->length);
    const ssize_t count = read_piece(source, buffer_reserve(piece, INPUT_PIECE_BYTES));
    buffer_commit(piece, count > 0 ? (size_t)count : 0);
    source->offered += piece->length;
    source->ended = count == 0;
    return count >= 0 || errno == EAGAIN || errno == EINTR;
}

/* Another reader of the same pipe may have taken the bytes meanwhile, so this does not wait. */
static void discard(size_t length)
{
    char ignored[INPUT_PIECE_BYTES];
    while (length > 0 && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) != 0) {
        const ssize_t count = read(STDIN_FILENO, ignored, size_min(length, sizeof ignored));
        if (count == 0 || (count < 0 && errno != EINTR)) {
            return;
        }
        length -= count > 0 ? (size_t)count : 0;
    }
}

void input_source_consume(struct input_source *source, uint64_t total)
{
    if (total <= source->consumed || total > source->offered) {
        return;
    }
    if (source->kind == INPUT_FILE) {
        lseek(STDIN_FILENO, source->start + (off_t)total, SEEK_SET);
    } else if (is_peeking(source)) {
        discard((size_t)(total - source->consumed));
    }
    source->consumed = total;
}
