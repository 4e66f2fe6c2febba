#include "host/layers/host_tools/git/packet.h"

#include "runtime/base/io.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES = 4, SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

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

bool packet_read_list(struct strings *lines, struct buffer *raw)
{
    char head[HEAD_BYTES + 1] = "";
    while (raw->length < PACKET_LIST_BYTES_MAX && io_read_exactly(STDIN_FILENO, head, HEAD_BYTES) &&
           strspn(head, digits) == HEAD_BYTES) {
        const size_t size = strtoul(head, NULL, 16);
        buffer_append(raw, head, HEAD_BYTES);
        if (size == 0) {
            return true;
        }
        /* The other short ones only divide a list. */
        if (size > HEAD_BYTES) {
            char *const payload = buffer_reserve(raw, size - HEAD_BYTES);
            if (!io_read_exactly(STDIN_FILENO, payload, size - HEAD_BYTES)) {
                return false;
            }
            add_line(lines, payload, size - HEAD_BYTES);
            buffer_commit(raw, size - HEAD_BYTES);
        }
    }
    return false;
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
    return text[length] == '\0' && (length == SHA1_DIGITS || length == SHA256_DIGITS);
}
