/* Times of day, as milliseconds since 1970 and as text. */
#ifndef HOST_BASE_TEXT_TIMESTAMP_H
#define HOST_BASE_TEXT_TIMESTAMP_H

#include <stdbool.h>
#include <stdint.h>

struct timestamp {
    char text[48];
};

int64_t timestamp_now(void);

/* In UTC, as 2026-03-02T09:14:03.208Z. Such texts sort in the order of their times. */
struct timestamp timestamp_format(int64_t time_ms);

/* How long ago that was, as "40 s ago" or "3 min ago". */
struct timestamp timestamp_age(int64_t time_ms);

/* Reads what a person types: a date, with or without a time and a zone (local if there is none);
 * "today" or "yesterday"; an age, such as "90m" or "2 hours ago"; or "@" and Unix seconds. Blocks,
 * to read the local zone. */
bool timestamp_parse(const char *text, int64_t *time_ms);

#endif
