#include "host/base/json/value.h"

#include "runtime/base/text.h"

#include <netinet/in.h>

#include <resolv.h>
#include <stdlib.h>
#include <string.h>

json_t *value_of_text(const char *text)
{
    if (text == NULL) {
        return NULL;
    }
    struct buffer valid = {0};
    text_append_escaped(&valid, bytes_of_text(text), TEXT_ESCAPE_BINARY);
    json_t *const value = json_stringn_nocheck(buffer_text(&valid), valid.length);
    buffer_free(&valid);
    return value;
}

json_t *value_of_texts(const struct strings *texts)
{
    json_t *const list = json_array();
    for (size_t index = 0; index < texts->count; index++) {
        json_array_append_new(list, value_of_text(texts->items[index]));
    }
    return list;
}

/* A model cannot read base64, and one Latin-1 name must not cost it a whole log. Gives NULL for
 * content that is mostly not text. */
static json_t *readable_form(struct bytes content)
{
    enum { SPARE_BYTES = 64 };
    struct buffer text = {0};
    text_append_escaped(&text, content, TEXT_ESCAPE_BINARY);
    json_t *const readable = text.length <= content.length + content.length / 2 + SPARE_BYTES
                                 ? json_stringn_nocheck(text.data, text.length)
                                 : NULL;
    buffer_free(&text);
    return readable;
}

void value_append_base64(struct buffer *encoded, struct bytes content)
{
    const size_t size = (content.length / 3 + 1) * 4 + 1;
    const int length = b64_ntop((const unsigned char *)content.data, content.length,
                                buffer_reserve(encoded, size), size);
    buffer_commit(encoded, (size_t)length);
}

json_t *value_of_bytes(struct bytes content)
{
    json_t *data =
        text_is_valid(content) ? json_stringn_nocheck(content.data, content.length) : NULL;
    const char *const encoding = data != NULL ? "utf8" : "base64";
    json_t *const text = data == NULL ? readable_form(content) : NULL;
    if (data == NULL) {
        struct buffer encoded = {0};
        value_append_base64(&encoded, content);
        data = json_string_nocheck(encoded.data);
        buffer_free(&encoded);
    }
    return json_pack("{s:s,s:I,s:o,s:o*}", "encoding", encoding, "bytes",
                     (json_int_t)content.length, "data", data, "text", text);
}

bool value_decode_base64(struct bytes text, struct buffer *decoded)
{
    unsigned char *const room = (unsigned char *)buffer_reserve(decoded, text.length);
    const int count =
        strlen(text.data) == text.length ? b64_pton(text.data, room, text.length) : -1;
    buffer_commit(decoded, count > 0 ? (size_t)count : 0);
    return count >= 0;
}

const char *value_text(const json_t *value)
{
    const char *const text = json_string_value(value);
    return text != NULL && strlen(text) == json_string_length(value) ? text : NULL;
}

bool value_integer(const json_t *value, int64_t *integer)
{
    if (json_is_integer(value)) {
        *integer = json_integer_value(value);
        return true;
    }
    const double real = json_real_value(value);
    if (real >= 0x1p63 || real <= -0x1p63) {
        *integer = real > 0 ? INT64_MAX : INT64_MIN;
        return true;
    }
    *integer = (int64_t)real;
    return json_is_real(value) && (double)*integer == real;
}

int value_cause_length(const json_error_t *error)
{
    const char *const quote = strstr(error->text, " near '");
    return quote != NULL ? (int)(quote - error->text) : JSON_ERROR_TEXT_LENGTH;
}

static int append_part(const char *part, size_t length, void *buffer)
{
    buffer_append(buffer, part, length);
    return 0;
}

char *value_as_file(const json_t *value, unsigned indent)
{
    char *const json = json_dumps(value, JSON_INDENT(indent));
    if (json == NULL) {
        memory_exhausted();
    }
    char *const text = text_format("%s\n", json);
    free(json);
    return text;
}

void value_append(struct buffer *buffer, const json_t *value)
{
    json_dump_callback(value, append_part, buffer, JSON_COMPACT | JSON_ENCODE_ANY);
}

char *value_dump(json_t *value)
{
    struct buffer text = {0};
    value_append(&text, value);
    json_decref(value);
    return buffer_finish(&text);
}

const char *value_member(const json_t *object, const char *key, const char *fallback)
{
    const char *const text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : fallback;
}

bool value_member_is(const json_t *object, const char *key, const char *text)
{
    const char *const value = value_member(object, key, NULL);
    return value != NULL && strcmp(value, text) == 0;
}
