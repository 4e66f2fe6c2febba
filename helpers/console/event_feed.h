/* Reads the event log's latest lines, and then those that are added, also across a rotation. */
#ifndef HELPERS_CONSOLE_EVENT_FEED_H
#define HELPERS_CONSOLE_EVENT_FEED_H

#include "runtime/base/buffer.h"

#include <jansson.h>
#include <stdint.h>

/* A zeroed one is before every event. */
struct event_cursor {
    uint64_t inode;
    uint64_t offset;
};

/* A page keeps a cursor as text. Any other text, and NULL, give a zeroed one. */
struct event_cursor event_cursor_parse(const char *text);
json_t *event_cursor_describe(struct event_cursor cursor);

/* Appends the whole lines after the cursor, or the latest that fit a bound, and moves it. Blocks.
 */
void event_feed_read(struct event_cursor *cursor, struct buffer *lines);

#endif
