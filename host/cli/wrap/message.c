#include "host/cli/wrap/message.h"

#include "host/base/json/value.h"
#include "net/scan.h"

#include <string.h>

json_t *message_parse_part(struct bytes part)
{
    return part.length > 0 && part.length <= MESSAGE_PART_MAX
               ? json_loadb(part.data, part.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)
               : NULL;
}

struct bytes message_parameter(const struct message *message, const char *name)
{
    return scan_member(scan_member(message->text, "params"), name);
}

bool message_is(const struct message *message, const char *method)
{
    const char *const text = value_text(message->method);
    return text != NULL && strcmp(text, method) == 0;
}

void message_append_new(struct buffer *onward, json_t *message)
{
    json_object_set_new(message, "jsonrpc", json_string("2.0"));
    value_append(onward, message);
    buffer_append_text(onward, "\n");
    json_decref(message);
}

static struct message open_message(struct bytes text)
{
    return (struct message){
        .text = text,
        .id = message_parse_part(scan_member(text, "id")),
        .method = message_parse_part(scan_member(text, "method")),
    };
}

static void close_message(struct message *message, struct buffer *onward)
{
    const struct bytes text = message->text;
    if (message->replacement != NULL) {
        const size_t start = (size_t)(message->replaced.data - text.data);
        const size_t end = start + message->replaced.length;
        buffer_append(onward, text.data, start);
        value_append(onward, message->replacement);
        buffer_append(onward, text.data + end, text.length - end);
    } else if (!message->is_dropped) {
        buffer_append(onward, text.data, text.length);
    }
    json_decref(message->id);
    json_decref(message->method);
    json_decref(message->replacement);
}

void message_pass_line(struct bytes line, struct buffer *onward, struct conversation *conversation,
                       void (*note)(struct conversation *conversation, struct message *message))
{
    struct scan batch;
    if (!scan_enter(&batch, line) || batch.in_object) {
        struct message message = open_message(line);
        note(conversation, &message);
        close_message(&message, onward);
        return;
    }
    struct buffer items = {0};
    bool is_changed = false;
    while (scan_next(&batch)) {
        struct message message = open_message(batch.value);
        note(conversation, &message);
        is_changed = is_changed || message.is_dropped || message.replacement != NULL;
        buffer_append_text(&items, items.length > 0 && !message.is_dropped ? "," : "");
        close_message(&message, &items);
    }
    if (!is_changed) {
        buffer_append(onward, line.data, line.length);
    } else if (items.length > 0) {
        buffer_printf(onward, "[%s]\n", items.data);
    }
    buffer_free(&items);
}
