/* Looks for a text in a job's output, both in what it has printed and in what it goes on to print.
 * Colour codes and carriage returns in the output are passed over, unless the text has one. */
#ifndef HOST_LAYERS_OUTPUT_TEXT_WATCH_H
#define HOST_LAYERS_OUTPUT_TEXT_WATCH_H

#include "host/core/work/work.h"

enum text_watch_state {
    TEXT_WATCH_ABSENT,
    TEXT_WATCH_READING, /* A worker thread is searching output that is only on the disk. */
    TEXT_WATCH_FOUND,
};

struct text_watch;

/* Watches each stream from its offset on. The text is copied, and the work must outlast it. */
struct text_watch *text_watch_create(const struct work *work, const char *text,
                                     const uint64_t offsets[STREAM_COUNT]);

/* Searches what is new. Call it after each piece of output, and again while it is reading. */
enum text_watch_state text_watch_look(struct text_watch *watch);

void text_watch_free(struct text_watch *watch);

#endif
