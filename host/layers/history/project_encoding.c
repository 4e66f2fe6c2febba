#include "host/layers/history/project.h"

#include "runtime/base/text.h"

json_t *project_encode(const char *path)
{
    struct buffer text = {0};
    for (const unsigned char *byte = (const unsigned char *)path; *byte != '\0'; byte++) {
        if (*byte == '%' || *byte > '~') {
            buffer_printf(&text, "%%%02X", *byte);
        } else {
            buffer_append(&text, byte, 1);
        }
    }
    json_t *const value = json_string(buffer_text(&text));
    buffer_free(&text);
    return value;
}

json_t *project_encode_all(const struct strings *paths)
{
    json_t *const list = json_array();
    for (size_t index = 0; index < paths->count; index++) {
        json_array_append_new(list, project_encode(paths->items[index]));
    }
    return list;
}

char *project_decode(const json_t *value)
{
    struct buffer path = {0};
    for (const char *at = json_string_value(value); at != NULL && *at != '\0';) {
        const char byte = text_read_url_byte(&at);
        buffer_append(&path, &byte, 1);
    }
    return buffer_finish(&path);
}

struct strings project_decode_all(const json_t *list)
{
    struct strings paths = {0};
    for (size_t index = 0; index < json_array_size(list); index++) {
        strings_take(&paths, project_decode(json_array_get(list, index)));
    }
    return paths;
}

int64_t project_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
