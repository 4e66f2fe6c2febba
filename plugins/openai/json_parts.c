#include "json_parts.h"

#include <string.h>

enum { PARSE_MAX = 128 * 1024 };

void json_parts_find(struct bytes object, const char *const *names, struct bytes *values,
                     size_t count)
{
    for (size_t index = 0; index < count; index++) {
        values[index] = (struct bytes){"", 0};
    }
    struct scan scan;
    const bool entered = scan_enter(&scan, object) && scan.in_object;
    while (entered && scan_next(&scan)) {
        json_t *const name = json_parts_parse(scan.key);
        for (size_t index = 0; json_is_string(name) && index < count; index++) {
            if (strcmp(json_string_value(name), names[index]) == 0) {
                values[index] = scan.value;
            }
        }
        json_decref(name);
    }
}

json_t *json_parts_parse(struct bytes text)
{
    return text.length <= PARSE_MAX ? json_loadb(text.data, text.length, JSON_DECODE_ANY, NULL)
                                    : NULL;
}
