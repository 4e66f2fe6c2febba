/* What programs print and write. The input is a size of piece, and then bytes that are read as a
 * terminal's output, as ripgrep's, as a failed command's and as an image. Where they are cut
 * changes nothing, and no control is left that a terminal would have obeyed. */
#include "tests/fuzz/fuzz.h"

#include "host/base/text/image.h"
#include "host/base/text/screen.h"
#include "host/layers/project/tools/ripgrep_output.h"
#include "host/layers/sandbox/mentions.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_BYTES_MAX = 4 * 1024 * 1024, RECORD_BYTES_MAX = 310 };

static struct buffer render(struct bytes input, size_t piece_size)
{
    struct screen screen = {0};
    struct capture text = {.head_limit = SHOWN_BYTES_MAX};
    struct buffer shown = {0};
    const struct bytes whole = input;
    while (input.length > 0) {
        screen_feed(&screen, fuzz_take(&input, piece_size), &text);
    }
    screen_finish(&screen, &text);
    capture_read(&text, 0, text.total, SHOWN_BYTES_MAX, &shown);
    REQUIRE(screen.has_changed || bytes_equal(buffer_bytes(&shown), whole));
    capture_free(&text);
    return shown;
}

static struct buffer strip(struct bytes input, size_t piece_size)
{
    struct escape_reader reader = {0};
    struct buffer plain = {0};
    while (input.length > 0) {
        escapes_strip(&reader, fuzz_take(&input, piece_size), false, &plain);
    }
    return plain;
}

struct search {
    struct ripgrep_output output;
    struct buffer records;
};

static void on_record(struct ripgrep_output *output, const struct ripgrep_record *record)
{
    struct buffer *const records = &CONTAINER_OF(output, struct search, output)->records;
    REQUIRE(record->text.length <= RECORD_BYTES_MAX &&
            !bytes_contain(record->text, bytes_of_text("\n")));
    buffer_printf(records, "%d %s %" PRIu64 " ", (int)record->kind, record->path, record->line);
    buffer_append(records, record->text.data, record->text.length);
}

static struct buffer search(struct bytes input, size_t piece_size)
{
    struct search search = {.output = {.on_record = on_record, .is_list = input.length % 8 == 0}};
    while (input.length > 0) {
        ripgrep_output_feed(&search.output, fuzz_take(&input, piece_size));
    }
    ripgrep_output_free(&search.output);
    return search.records;
}

/* Returns what `read` makes of the input, which the caller frees. */
static struct buffer however_cut(struct buffer (*read)(struct bytes input, size_t piece_size),
                                 struct bytes input, size_t piece_size)
{
    struct buffer whole = read(input, SIZE_MAX);
    struct buffer pieced = read(input, piece_size);
    /* When a long text scrolls out of reach depends on the pieces. */
    REQUIRE(whole.length > 16 * 1024 || bytes_equal(buffer_bytes(&whole), buffer_bytes(&pieced)));
    buffer_free(&pieced);
    return whole;
}

static void try_terminal(struct bytes input, size_t piece_size)
{
    struct buffer texts[] = {however_cut(render, input, piece_size),
                             however_cut(strip, input, piece_size)};
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        const struct bytes text = buffer_bytes(&texts[index]);
        for (const char *control = "\x1b\r\b"; *control != '\0'; control++) {
            REQUIRE(memchr(text.data, *control, text.length) == NULL);
        }
        REQUIRE(!text_is_valid(input) || text_is_valid(text));
        buffer_free(&texts[index]);
    }
}

static void try_mentions(struct bytes input)
{
    struct mentions mentions = {0};
    struct strings arguments = {0};
    strings_add_all(&arguments, (const char *[]){"sh", "-c", NULL});
    strings_take(&arguments, fuzz_string(input));
    mentions_read_arguments(&mentions, &arguments);
    mentions_read_output(&mentions, input);
    for (size_t index = 0; index < mentions.count; index++) {
        REQUIRE(mentions.items[index].text[0] != '\0');
    }
    mentions_free(&mentions);
    strings_free(&arguments);
}

static void try_image(struct bytes file)
{
    enum { SNIFFED_BYTES = 12 };
    const char *const type = image_media_type(file);
    const struct image_size size = image_measure(file);
    REQUIRE(type == image_media_type(fuzz_take(&file, SNIFFED_BYTES)));
    REQUIRE(type != NULL || (size.width == 0 && size.height == 0));
}

void fuzz_one(struct bytes input)
{
    const size_t piece_size = 1 + fuzz_byte(&input);
    struct buffer records = however_cut(search, input, piece_size);
    buffer_free(&records);
    try_terminal(input, piece_size);
    try_mentions(input);
    try_image(input);
}
