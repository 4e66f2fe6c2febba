#include "host/core/tools/cursor.h"

#include "runtime/base/text.h"

#include <inttypes.h>

/* The letter keeps a client from taking it for a number. */
char *cursor_format(const struct cursor *cursor)
{
    return text_format("c%" PRIu64 ".%" PRIu64 ".%" PRIu64, cursor->job,
                       cursor->offsets[STREAM_OUTPUT], cursor->offsets[STREAM_ERROR]);
}

static bool read_part(const char **text, char before, uint64_t *number)
{
    if (**text != before) {
        return false;
    }
    ++*text;
    return text_read_number(text, number);
}

bool cursor_parse(const char *text, struct cursor *cursor)
{
    return read_part(&text, 'c', &cursor->job) &&
           read_part(&text, '.', &cursor->offsets[STREAM_OUTPUT]) &&
           read_part(&text, '.', &cursor->offsets[STREAM_ERROR]) && *text == '\0';
}
