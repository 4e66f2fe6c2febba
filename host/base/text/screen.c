#include "host/base/text/screen.h"

#include "runtime/base/text.h"

#include <string.h>

enum {
    ESC = 0x1b,
    WINDOW_BYTES = 16 * 1024,
    /* A sequence that is never closed must not swallow the rest of the output. */
    SEQUENCE_BYTES_MAX = 4096,
    PARAMETER_MAX = 500,
};

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Whether `next` belongs to an escape sequence. One that is too long, or is broken off by a
 * character beyond ASCII, ends between two characters, so that valid text stays valid. */
static bool sequence_takes(struct escape_reader *reader, char next)
{
    const unsigned limit = SEQUENCE_BYTES_MAX + (continues_character(next) ? TEXT_CONTEXT : 0U);
    if (reader->length >= limit || (reader->state != ESCAPE_STRING && (next & 0x80) != 0)) {
        reader->state = ESCAPE_NONE;
    }
    return reader->state != ESCAPE_NONE;
}

/* Takes one byte of an escape sequence. Returns the final byte of a control sequence that it ends,
 * or a newline that broke a sequence off, or else 0. */
static char read_escape(struct escape_reader *reader, char byte)
{
    const enum escape_state state = reader->state;
    if (byte == ESC) {
        *reader = (struct escape_reader){.state = ESCAPE_BEGUN};
        return 0;
    }
    reader->length++;
    bool goes_on = byte != '\n';
    if (state == ESCAPE_STRING) {
        goes_on = goes_on && byte != '\a';
    } else if (state == ESCAPE_CONTROL_SEQUENCE) {
        const unsigned number = reader->parameter * 10 + (unsigned)(byte - '0');
        reader->parameter = byte < '0' || byte > '9' ? reader->parameter
                            : number < PARAMETER_MAX ? number
                                                     : PARAMETER_MAX;
        goes_on = goes_on && byte >= ' ' && byte < '@';
    } else if (reader->length == 1 && byte != '\0' && strchr("[]PX^_", byte) != NULL) {
        reader->state = byte == '[' ? ESCAPE_CONTROL_SEQUENCE : ESCAPE_STRING;
    } else {
        goes_on = goes_on && byte >= ' ' && byte < '0';
    }
    if (goes_on) {
        return 0;
    }
    reader->state = ESCAPE_NONE;
    return (char)(byte == '\n' || state == ESCAPE_CONTROL_SEQUENCE ? byte : 0);
}

/* The length of the start of `data` that holds no byte which moves the cursor or starts an escape.
 * It looks a short way first, so that dense controls do not each cost a search to the end. */
static size_t plain_length(struct bytes data)
{
    enum { FIRST_LOOK_BYTES = 128, LOOK_BYTES = 16 * 1024 };
    static const char controls[] = {'\r', ESC, '\b'};
    size_t length = 0;
    for (size_t step = FIRST_LOOK_BYTES; length < data.length;
         step = size_min(4 * step, LOOK_BYTES)) {
        const size_t end = size_min(length + step, data.length);
        size_t found = end;
        for (size_t index = 0; index < COUNT_OF(controls); index++) {
            const char *const control = memchr(data.data + length, controls[index], found - length);
            found = control != NULL ? (size_t)(control - data.data) : found;
        }
        if (found < end) {
            return found;
        }
        length = end;
    }
    return length;
}

static struct bytes after(struct bytes data, size_t length)
{
    return (struct bytes){data.data + length, data.length - length};
}

static size_t length_before_escape(struct bytes data)
{
    const char *const escape = memchr(data.data, ESC, data.length);
    return escape != NULL ? (size_t)(escape - data.data) : data.length;
}

void escapes_strip(struct escape_reader *reader, struct bytes data, bool keeps_returns,
                   struct buffer *plain)
{
    char *const text = buffer_reserve(plain, data.length);
    size_t count = 0;
    while (data.length > 0) {
        size_t length = 1;
        if (sequence_takes(reader, data.data[0]) || data.data[0] == ESC) {
            text[count] = read_escape(reader, data.data[0]);
            count += text[count] == '\n';
        } else if (keeps_returns || (data.data[0] != '\r' && data.data[0] != '\b')) {
            length = keeps_returns ? length_before_escape(data) : plain_length(data);
            memcpy(text + count, data.data, length);
            count += length;
        }
        data = after(data, length);
    }
    buffer_commit(plain, count);
}

static size_t count_characters(struct bytes text)
{
    size_t count = 0;
    for (size_t index = 0; index < text.length; index++) {
        count += !continues_character(text.data[index]);
    }
    return count;
}

static size_t line_start(const struct screen *screen, size_t offset)
{
    const char *const text = buffer_text(&screen->window);
    const char *const newline = memrchr(text, '\n', offset);
    return newline != NULL ? (size_t)(newline - text) + 1 : 0;
}

static size_t line_end(const struct screen *screen, size_t offset)
{
    const char *const text = buffer_text(&screen->window);
    const char *const newline = memchr(text + offset, '\n', screen->window.length - offset);
    return newline != NULL ? (size_t)(newline - text) : screen->window.length;
}

static size_t column_of(const struct screen *screen)
{
    const size_t start = line_start(screen, screen->cursor);
    return count_characters(
        (struct bytes){buffer_text(&screen->window) + start, screen->cursor - start});
}

/* Returns the offset *count characters after the cursor, or that of the line's end. It leaves in
 * *count how many characters the line was short. */
static size_t skip_characters(const struct screen *screen, size_t *count)
{
    const struct bytes text = buffer_bytes(&screen->window);
    size_t offset = screen->cursor;
    for (; *count > 0 && offset < text.length && text.data[offset] != '\n'; --*count) {
        do {
            offset++;
        } while (offset < text.length && continues_character(text.data[offset]));
    }
    return offset;
}

/* Puts `text` in place of the bytes from the cursor to `end`, and the cursor after it. */
static void splice_in(struct screen *screen, size_t end, struct bytes text)
{
    struct buffer *const window = &screen->window;
    const size_t rest = window->length - end;
    buffer_reserve(window, text.length);
    buffer_commit(window, text.length);
    memmove(window->data + screen->cursor + text.length, window->data + end, rest);
    memcpy(window->data + screen->cursor, text.data, text.length);
    screen->cursor += text.length;
    buffer_cut(window, screen->cursor + rest);
}

static void erase(struct screen *screen, size_t start, size_t end)
{
    screen->cursor = start;
    splice_in(screen, end, bytes_of_text(""));
}

static void put_spaces(struct screen *screen, size_t count)
{
    char spaces[PARAMETER_MAX];
    memset(spaces, ' ', sizeof spaces);
    splice_in(screen, screen->cursor, (struct bytes){spaces, size_min(count, sizeof spaces)});
}

static void move_to_column(struct screen *screen, size_t column)
{
    screen->cursor = line_start(screen, screen->cursor);
    screen->cursor = skip_characters(screen, &column);
    put_spaces(screen, column);
}

/* Spaces that a program wrote to wipe a longer line do not show, so they are dropped. */
static void feed_line(struct screen *screen)
{
    const size_t end = line_end(screen, screen->cursor);
    size_t shown = end;
    while (screen->cursor > line_start(screen, screen->cursor) && shown > screen->cursor &&
           screen->window.data[shown - 1] == ' ') {
        shown--;
    }
    erase(screen, shown, end);
    splice_in(screen, size_min(shown + 1, screen->window.length), bytes_of_text("\n"));
}

static void move_by_lines(struct screen *screen, bool up, size_t count, size_t column)
{
    for (; count > 0; count--) {
        const size_t edge =
            up ? line_start(screen, screen->cursor) : line_end(screen, screen->cursor);
        if (edge == (up ? 0 : screen->window.length)) {
            break;
        }
        screen->cursor = up ? edge - 1 : edge + 1;
    }
    move_to_column(screen, column);
}

static void erase_in_line(struct screen *screen, unsigned part)
{
    enum { TO_END, TO_CURSOR, WHOLE };
    const size_t column = part == TO_CURSOR ? column_of(screen) : 0;
    erase(screen, part == TO_END ? screen->cursor : line_start(screen, screen->cursor),
          part == TO_CURSOR ? screen->cursor : line_end(screen, screen->cursor));
    put_spaces(screen, column);
}

static void move_back(struct screen *screen, size_t count)
{
    const char *const text = buffer_text(&screen->window);
    while (count > 0 && screen->cursor > 0 && text[screen->cursor - 1] != '\n') {
        count -= !continues_character(text[--screen->cursor]);
    }
}

/* `command` is what read_escape returned. Colours, and all else that is not here, leave no mark. */
static void obey(struct screen *screen, char command)
{
    const unsigned parameter = screen->reader.parameter;
    size_t count = parameter > 0 ? parameter : 1;
    if (command == '\n') {
        feed_line(screen);
    } else if (command == 'A' || command == 'B') {
        move_by_lines(screen, command == 'A', count, column_of(screen));
    } else if (command == 'E' || command == 'F') {
        move_by_lines(screen, command == 'F', count, 0);
    } else if (command == 'C') {
        screen->cursor = skip_characters(screen, &count);
        put_spaces(screen, count);
    } else if (command == 'D') {
        move_back(screen, count);
    } else if (command == 'G') {
        move_to_column(screen, count - 1);
    } else if (command == 'K') {
        erase_in_line(screen, parameter);
    } else if (command == 'J' && parameter == 0) {
        erase(screen, screen->cursor, screen->window.length);
    }
}

/* Passes on the first `length` bytes of the window. */
static void scroll(struct screen *screen, size_t length, struct capture *text)
{
    capture_append(text, (struct bytes){buffer_text(&screen->window), length});
    buffer_drop(&screen->window, length);
    screen->cursor -= size_min(screen->cursor, length);
}

static void write_plain(struct screen *screen, struct bytes plain, struct capture *text)
{
    while (plain.length > 0 && screen->cursor < screen->window.length) {
        const char *const newline = memchr(plain.data, '\n', plain.length);
        const struct bytes part = {plain.data,
                                   newline != NULL ? (size_t)(newline - plain.data) : plain.length};
        size_t count = count_characters(part);
        splice_in(screen, skip_characters(screen, &count), part);
        if (newline != NULL) {
            feed_line(screen);
        }
        plain = after(plain, part.length + (newline != NULL));
    }
    if (plain.length > WINDOW_BYTES) {
        const size_t length = text_cut_before(plain, plain.length - WINDOW_BYTES);
        scroll(screen, screen->window.length, text);
        capture_append(text, (struct bytes){plain.data, length});
        plain = after(plain, length);
    }
    if (plain.length > 0) {
        splice_in(screen, screen->cursor, plain);
    }
}

void screen_feed(struct screen *screen, struct bytes data, struct capture *text)
{
    buffer_reserve(&screen->window, 0);
    while (data.length > 0) {
        const char byte = data.data[0];
        const size_t length = sequence_takes(&screen->reader, byte) ? 0 : plain_length(data);
        screen->has_changed |= length == 0;
        if (length > 0) {
            write_plain(screen, (struct bytes){data.data, length}, text);
        } else if (screen->reader.state != ESCAPE_NONE || byte == ESC) {
            obey(screen, read_escape(&screen->reader, byte));
        } else if (byte == '\r') {
            screen->cursor = line_start(screen, screen->cursor);
        } else {
            move_back(screen, 1);
        }
        data = after(data, length > 0 ? length : 1);
        const struct bytes window = buffer_bytes(&screen->window);
        if (window.length > 2 * WINDOW_BYTES) {
            scroll(screen, text_cut_before(window, window.length - WINDOW_BYTES), text);
        }
    }
}

void screen_finish(struct screen *screen, struct capture *text)
{
    capture_append(text, buffer_bytes(&screen->window));
    buffer_free(&screen->window);
    screen->cursor = 0;
}
