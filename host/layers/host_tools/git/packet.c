#include "host/layers/host_tools/git/packet.h"

#include "runtime/base/io.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES = 4 };

static const char digits[] = "0123456789abcdef";

static void add_line(struct strings *lines, const char *payload, size_t length)
{
    char *const line = memory_zeroed(length + 1);
    length -= length > 0 && payload[length - 1] == '\n' ? 1 : 0;
    for (size_t index = 0; index < length; index++) {
        line[index] = (char)(payload[index] != '\0' ? payload[index] : ' ');
    }
    strings_take(lines, line);
}

/* Appends one packet as it came. `size` is what its head says. */
static bool read_packet(int source, struct buffer *raw, size_t *size)
{
    char head[HEAD_BYTES + 1] = "";
    if (!io_read_exactly(source, head, HEAD_BYTES) || strspn(head, digits) != HEAD_BYTES) {
        return false;
    }
    *size = strtoul(head, NULL, 16);
    const size_t length = *size - size_min(*size, HEAD_BYTES);
    buffer_append(raw, head, HEAD_BYTES);
    const bool read = io_read_exactly(source, buffer_reserve(raw, length), length);
    buffer_commit(raw, read ? length : 0);
    return read;
}

bool packet_read_list(int source, struct strings *lines, struct buffer *raw)
{
    size_t size = 1;
    while (size > 0 && raw->length < PACKET_LIST_BYTES_MAX && read_packet(source, raw, &size)) {
        /* The short ones only divide or end a list. */
        if (size > HEAD_BYTES) {
            add_line(lines, raw->data + raw->length - (size - HEAD_BYTES), size - HEAD_BYTES);
        }
    }
    return size == 0;
}

bool packet_unwrap_list(int source, int sink)
{
    struct buffer packet = {0};
    size_t size = 1;
    bool has_held = false;
    for (bool is_taken = true; read_packet(source, &packet, &size) && size > 0;) {
        is_taken =
            is_taken && io_write_all(sink, packet.data + HEAD_BYTES, packet.length - HEAD_BYTES);
        has_held = true;
        buffer_cut(&packet, 0);
    }
    buffer_free(&packet);
    return has_held;
}

void packet_append(struct buffer *list, const char *format, ...)
{
    struct buffer payload = {0};
    BUFFER_FORMAT_ARGUMENTS(&payload, format);
    buffer_printf(list, "%04zx", payload.length + HEAD_BYTES);
    buffer_append(list, payload.data, payload.length);
    buffer_free(&payload);
}

bool packet_send_list(struct buffer *list)
{
    buffer_append_text(list, "0000");
    const bool sent = io_write_all(STDOUT_FILENO, list->data, list->length);
    buffer_free(list);
    return sent;
}

bool git_is_object_name(const char *text)
{
    const size_t length = strspn(text, digits);
    return text[length] == '\0' && (length == GIT_SHA1_DIGITS || length == GIT_SHA256_DIGITS);
}
