#include "host/layers/project/tools/ripgrep_output.h"

#include "runtime/base/text.h"

#include <string.h>

enum { LINE_BYTES = 300, BYTES_BEFORE_MATCH = 100, PATH_BYTES_KEPT = 8192 };

static const char ellipsis[] = "…";

static void emit(struct ripgrep_output *output, enum record_kind kind, struct bytes text)
{
    const char *const path = buffer_text(&output->path);
    const struct ripgrep_record record = {kind, path + (text_starts_with(path, "./") ? 2 : 0),
                                          output->line, text};
    if (output->path.length < PATH_BYTES_KEPT) {
        output->on_record(output, &record);
    }
    buffer_cut(&output->path, 0);
    buffer_cut(&output->start, 0);
    buffer_cut(&output->around_match, 0);
    output->part = PART_PATH;
    output->line = output->column = output->length = 0;
}

/* The remark that a file is binary is a line that follows the path with a colon, and has no NUL.
 * Any other newline belongs to a file's name. */
static void read_path_byte(struct ripgrep_output *output, char byte)
{
    static const char *const remarks[] = {": binary file matches (",
                                          ": WARNING: stopped searching binary file"};
    for (size_t index = 0; byte == '\n' && !output->is_list && index < COUNT_OF(remarks); index++) {
        const char *const remark = strstr(buffer_text(&output->path), remarks[index]);
        if (remark != NULL) {
            buffer_cut(&output->path, (size_t)(remark - output->path.data));
            emit(output, RECORD_BINARY, bytes_of_text(""));
            return;
        }
    }
    if (byte == '\0' && output->is_list) {
        emit(output, RECORD_FILE, bytes_of_text(""));
    } else if (byte == '\0') {
        output->part = PART_LINE;
    } else if (output->path.length < PATH_BYTES_KEPT) {
        buffer_append(&output->path, &byte, 1);
    }
}

static void read_number_byte(struct ripgrep_output *output, char byte)
{
    uint64_t *const number = output->part == PART_LINE ? &output->line : &output->column;
    if (byte >= '0' && byte <= '9') {
        *number = *number * 10 + (uint64_t)(byte - '0');
    } else {
        output->part = output->part == PART_LINE && byte == ':' ? PART_COLUMN : PART_TEXT;
    }
}

static uint64_t window_start(const struct ripgrep_output *output)
{
    return output->column > 2 * BYTES_BEFORE_MATCH ? output->column - BYTES_BEFORE_MATCH : 0;
}

/* `piece` lies at `offset` in its line. Appends what it has of the window that begins at `from`. */
static void keep_window(struct buffer *window, uint64_t from, struct bytes piece, uint64_t offset)
{
    const uint64_t skipped = from > offset ? from - offset : 0;
    if (skipped < piece.length) {
        buffer_append(window, piece.data + skipped,
                      size_min(piece.length - (size_t)skipped, LINE_BYTES + 1 - window->length));
    }
}

static void end_line(struct ripgrep_output *output)
{
    const bool is_whole = output->length == output->start.length;
    const uint64_t from = is_whole ? 0 : window_start(output);
    struct bytes shown = buffer_bytes(is_whole ? &output->start : &output->around_match);
    const bool reaches_end = from + shown.length >= output->length;
    shown.length -= reaches_end && shown.length > 0 && shown.data[shown.length - 1] == '\r';
    while (from > 0 && shown.length > 0 && ((unsigned char)shown.data[0] & 0xc0) == 0x80) {
        shown = (struct bytes){shown.data + 1, shown.length - 1};
    }
    struct buffer text = {0};
    buffer_append_text(&text, from > 0 ? ellipsis : "");
    buffer_append(&text, shown.data, reaches_end ? shown.length : text_complete_length(shown));
    buffer_append_text(&text, reaches_end ? "" : ellipsis);
    emit(output, output->column > 0 ? RECORD_MATCH : RECORD_CONTEXT, buffer_bytes(&text));
    buffer_free(&text);
}

/* Returns how many bytes it took. */
static size_t read_text(struct ripgrep_output *output, struct bytes data)
{
    const char *const newline = memchr(data.data, '\n', data.length);
    const struct bytes piece = {data.data,
                                newline != NULL ? (size_t)(newline - data.data) : data.length};
    keep_window(&output->start, 0, piece, output->length);
    keep_window(&output->around_match, window_start(output), piece, output->length);
    output->length += piece.length;
    if (newline != NULL) {
        end_line(output);
    }
    return piece.length + (newline != NULL);
}

void ripgrep_output_feed(struct ripgrep_output *output, struct bytes data)
{
    for (size_t done = 0; done < data.length;) {
        if (output->part == PART_TEXT) {
            done += read_text(output, (struct bytes){data.data + done, data.length - done});
        } else if (output->part == PART_PATH) {
            read_path_byte(output, data.data[done++]);
        } else {
            read_number_byte(output, data.data[done++]);
        }
    }
}

void ripgrep_output_free(struct ripgrep_output *output)
{
    buffer_free(&output->path);
    buffer_free(&output->start);
    buffer_free(&output->around_match);
}
