#include "host/layers/host_tools/protocol/frame.h"

#include "runtime/base/io.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { FILE_PIECE_BYTES = 64 * 1024, UNCOPIED_BYTES_MIN = 32 * 1024 };

void frame_write_head(char head[FRAME_HEAD_BYTES], enum frame_kind kind, size_t length)
{
    const uint32_t ordered = htonl((uint32_t)length);
    head[0] = (char)kind;
    memcpy(head + 1, &ordered, sizeof ordered);
}

void frame_write_count(char payload[FRAME_COUNT_BYTES], uint64_t count)
{
    for (size_t index = FRAME_COUNT_BYTES; index > 0; index--, count >>= CHAR_BIT) {
        payload[index - 1] = (char)(count & UCHAR_MAX);
    }
}

uint64_t frame_count(struct bytes payload)
{
    uint64_t count = 0;
    for (size_t index = 0; index < payload.length; index++) {
        count = count << CHAR_BIT | (unsigned char)payload.data[index];
    }
    return count;
}

void frame_append(struct buffer *frames, enum frame_kind kind, struct bytes payload)
{
    do {
        const size_t size = size_min(payload.length, FRAME_BYTES_MAX);
        char head[FRAME_HEAD_BYTES];
        frame_write_head(head, kind, size);
        buffer_append(frames, head, sizeof head);
        buffer_append(frames, payload.data, size);
        payload = (struct bytes){payload.data + size, payload.length - size};
    } while (payload.length > 0);
}

size_t frame_length(const char *head)
{
    uint32_t length = 0;
    memcpy(&length, head + 1, sizeof length);
    return ntohl(length);
}

static bool split(struct bytes payload, size_t most, struct strings *words)
{
    if (payload.length > 0 && payload.data[payload.length - 1] != '\0') {
        return false;
    }
    for (size_t offset = 0; offset < payload.length; offset += strlen(payload.data + offset) + 1) {
        if (words->count == most) {
            return false;
        }
        strings_add(words, payload.data + offset);
    }
    return true;
}

bool frame_words(struct bytes payload, struct strings *words)
{
    return split(payload, FRAME_WORDS_MAX, words);
}

bool frame_variables(struct bytes payload, struct strings *variables)
{
    return split(payload, VARIABLES_MAX, variables);
}

bool frame_send(int socket, enum frame_kind kind, struct bytes payload)
{
    /* A second write costs less than a copy of a long payload. */
    if (payload.length >= UNCOPIED_BYTES_MIN && payload.length <= FRAME_BYTES_MAX) {
        char head[FRAME_HEAD_BYTES];
        frame_write_head(head, kind, payload.length);
        return io_write_all(socket, head, sizeof head) &&
               io_write_all(socket, payload.data, payload.length);
    }
    struct buffer frames = {0};
    frame_append(&frames, kind, payload);
    const bool sent = io_write_all(socket, frames.data, frames.length);
    buffer_free(&frames);
    return sent;
}

bool frame_send_status(int socket, int status)
{
    return frame_send(socket, FRAME_EXIT, (struct bytes){&(char){(char)status}, 1});
}

bool frame_send_words(int socket, enum frame_kind kind, const char *const *words)
{
    struct buffer payload = {0};
    size_t count = 0;
    for (; words[count] != NULL; count++) {
        buffer_append(&payload, words[count], strlen(words[count]) + 1);
    }
    errno = E2BIG;
    const bool sent = payload.length <= FRAME_BYTES_MAX && count <= FRAME_WORDS_MAX &&
                      frame_send(socket, kind, buffer_bytes(&payload));
    buffer_free(&payload);
    return sent;
}

bool frame_send_file(int socket, enum frame_kind kind, int file)
{
    char piece[FILE_PIECE_BYTES];
    ssize_t count = 0;
    while ((count = read(file, piece, sizeof piece)) > 0) {
        if (!frame_send(socket, kind, (struct bytes){piece, (size_t)count})) {
            return false;
        }
    }
    return count == 0;
}

bool frame_receive_head(int socket, enum frame_kind *kind, size_t *length)
{
    char head[FRAME_HEAD_BYTES];
    if (!io_read_exactly(socket, head, sizeof head) || frame_length(head) > FRAME_BYTES_MAX) {
        return false;
    }
    *kind = (enum frame_kind)(unsigned char)head[0];
    *length = frame_length(head);
    return true;
}

bool frame_receive_payload(int socket, size_t length, struct buffer *payload)
{
    buffer_drop(payload, payload->length);
    if (!io_read_exactly(socket, buffer_reserve(payload, length), length)) {
        return false;
    }
    buffer_commit(payload, length);
    return true;
}

bool frame_receive(int socket, enum frame_kind *kind, struct buffer *payload)
{
    size_t length = 0;
    return frame_receive_head(socket, kind, &length) &&
           frame_receive_payload(socket, length, payload);
}

int frame_receive_stream(int socket, struct frame_sink *sink)
{
    struct buffer payload = {0};
    enum frame_kind kind = FRAME_OUTPUT;
    int status = -1;
    while (frame_receive(socket, &kind, &payload)) {
        if (kind != FRAME_OUTPUT && kind != FRAME_ERROR) {
            status =
                kind == FRAME_EXIT && payload.length == 1 ? (unsigned char)payload.data[0] : -1;
            break;
        }
        if (payload.length > sink->room) {
            sink->error = EFBIG;
            break;
        }
        sink->room -= payload.length;
        if (kind == FRAME_ERROR) {
            io_write_all(STDERR_FILENO, payload.data, payload.length);
        } else if (sink->text != NULL) {
            buffer_append(sink->text, payload.data, payload.length);
        } else if (sink->error == 0 && !io_write_all(sink->file, payload.data, payload.length)) {
            sink->error = errno;
        }
    }
    buffer_free(&payload);
    return status;
}
