/* Reduces a program's output to the text that a terminal would have left: escape sequences are
 * removed, and text that a carriage return or a cursor movement overwrote is gone. Lines never
 * wrap, and clearing the screen loses nothing, as if it scrolled. */
#ifndef HOST_BASE_TEXT_SCREEN_H
#define HOST_BASE_TEXT_SCREEN_H

#include "runtime/execution/capture.h"

enum escape_state {
    ESCAPE_NONE,
    ESCAPE_BEGUN,
    ESCAPE_CONTROL_SEQUENCE, /* After ESC [. */
    ESCAPE_STRING,           /* After ESC ] or its like: a title, or a link's target. */
};

/* Follows escape sequences across the pieces of a stream. A zeroed one is ready. */
struct escape_reader {
    enum escape_state state;
    unsigned length;
    unsigned parameter; /* A control sequence's last number. */
};

/* Appends `data` to `plain` without its escape sequences, and unless `keeps_returns`, without its
 * carriage returns and backspaces. Every newline stays. */
void escapes_strip(struct escape_reader *reader, struct bytes data, bool keeps_returns,
                   struct buffer *plain);

/* A zeroed one is ready. Only the latest 16 KiB of text can still be overwritten. */
struct screen {
    struct escape_reader reader;
    struct buffer window;
    size_t cursor;    /* An offset in the window. */
    bool has_changed; /* Whether the text differs from the bytes that were fed. */
};

/* Appends to `text` whatever can no longer be overwritten. */
void screen_feed(struct screen *screen, struct bytes data, struct capture *text);

/* Appends the rest, and frees the screen's memory. */
void screen_finish(struct screen *screen, struct capture *text);

#endif
