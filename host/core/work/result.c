#include "host/core/work/result.h"

#include "host/base/json/value.h"
#include "runtime/base/text.h"

struct result result_make(const char *status)
{
    struct result result = {.fields = json_object()};
    result_set_text(&result, "status", status);
    return result;
}

struct result result_error(const char *status, const char *format, ...)
{
    struct buffer message = {0};
    BUFFER_FORMAT_ARGUMENTS(&message, format);
    struct result result = result_make(status);
    result.is_error = true;
    result_set_text(&result, "message", buffer_text(&message));
    result_say(&result, "%s: %s", status, buffer_text(&message));
    buffer_free(&message);
    return result;
}

void result_free(struct result *result)
{
    json_decref(result->fields);
    buffer_free(&result->text);
    *result = (struct result){0};
}

void result_say(struct result *result, const char *format, ...)
{
    struct buffer line = {0};
    BUFFER_FORMAT_ARGUMENTS(&line, format);
    result_show(result, buffer_bytes(&line));
    buffer_free(&line);
}

void result_note(struct result *result, const char *format, ...)
{
    struct buffer line = {0};
    BUFFER_FORMAT_ARGUMENTS(&line, format);
    if (json_object_get(result->fields, "notes") == NULL) {
        result_set(result, "notes", json_array());
    }
    json_array_append_new(json_object_get(result->fields, "notes"),
                          value_of_text(buffer_text(&line)));
    result_show(result, buffer_bytes(&line));
    buffer_free(&line);
}

void result_show(struct result *result, struct bytes content)
{
    text_append_escaped(&result->text, content, TEXT_ESCAPE_BINARY);
    if (content.length > 0 && content.data[content.length - 1] != '\n') {
        buffer_append_text(&result->text, "\n");
    }
}

void result_set(struct result *result, const char *name, json_t *value)
{
    json_object_set_new_nocheck(result->fields, name, value);
}

void result_set_text(struct result *result, const char *name, const char *text)
{
    result_set(result, name, value_of_text(text));
}

void result_set_number(struct result *result, const char *name, uint64_t number)
{
    result_set(result, name, json_integer((json_int_t)number));
}
