#include "runtime/base/text.h"
#include "tests/unit/samples.h"

#include <string.h>

enum { ROUNDS = 2000, PIECES_MAX = 12 };

static void a_cut_moves_to_the_nearest_edge_of_a_character(void **state)
{
    struct dice dice = {{1, 1, 1}};
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer sample = {0};
        sample_append(&sample, &dice, dice_below(&dice, PIECES_MAX), round % 2 == 0);
        const struct bytes text = buffer_bytes(&sample);
        for (size_t position = 0; position <= text.length; position++) {
            const size_t before = sample_cut_before(text, position);
            const size_t after = sample_cut_after(text, position);
            assert_int_equal(text_cut_before(text, position), before);
            assert_int_equal(text_cut_after(text, position), after);
            assert_int_equal(text_fit(text, position), before > 0 ? before : after);
        }
        assert_int_equal(text_fit(text, text.length + 1), text.length);
        buffer_free(&sample);
    }
}

static void a_partly_written_character_is_held_back(void **state)
{
    struct dice dice = {{2, 2, 2}};
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer sample = {0};
        sample_append(&sample, &dice, dice_below(&dice, PIECES_MAX), true);
        const struct bytes text = buffer_bytes(&sample);
        for (size_t written = 0; written <= text.length; written++) {
            assert_int_equal(text_complete_length((struct bytes){text.data, written}),
                             sample_cut_before(text, written));
        }
        buffer_free(&sample);
    }
}

static void bytes_that_can_never_be_a_character_are_not_held_back(void **state)
{
    static const char *const hopeless[] = {"\x80",     "\xC0",     "\xE0\x9F", "\xED\xA0",
                                           "\xF0\x8F", "\xF4\x90", "\xF5",     "\xC3!"};
    (void)state;
    for (size_t index = 0; index < COUNT_OF(hopeless); index++) {
        assert_int_equal(text_complete_length(bytes_of_text(hopeless[index])),
                         strlen(hopeless[index]));
    }
}

static void one_bad_byte_or_nul_is_found_anywhere_in_plain_text(void **state)
{
    char text[] = "0123456789abcdef\x01\x7F~ 0123456789";
    const struct bytes all = {text, sizeof text - 1};
    (void)state;
    for (size_t position = 0; position < all.length; position++) {
        const char original = text[position];
        for (unsigned byte = 0; byte <= 0xFF; byte++) {
            struct buffer escaped = {0};
            text[position] = (char)byte;
            text_append_escaped(&escaped, all, TEXT_ESCAPE_BINARY);
            assert_int_equal(text_is_valid(all), byte < 0x80);
            assert_int_equal(escaped.length, all.length + (byte == 0 || byte >= 0x80 ? 3 : 0));
            buffer_free(&escaped);
        }
        text[position] = original;
    }
}

/* The samples hold no backslash of their own. */
static void unescape(struct bytes text, struct buffer *plain)
{
    for (size_t position = 0; position < text.length; position++) {
        unsigned char byte = (unsigned char)text.data[position];
        if (byte == '\\') {
            const char digits[] = {text.data[position + 2], text.data[position + 3], '\0'};
            byte = (unsigned char)strtoul(digits, NULL, 16);
            position += 3;
        }
        buffer_append(plain, &byte, 1);
    }
}

static void escaping_gives_valid_text_and_loses_nothing(void **state)
{
    struct dice dice = {{3, 3, 3}};
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer sample = {0};
        struct buffer escaped = {0};
        struct buffer restored = {0};
        const bool valid = round % 2 == 0;
        const enum text_escape escape = round % 4 < 2 ? TEXT_ESCAPE_CONTROLS : TEXT_ESCAPE_BINARY;
        sample_append(&sample, &dice, dice_below(&dice, PIECES_MAX), valid);
        text_append_escaped(&escaped, buffer_bytes(&sample), escape);
        assert_true(sample_is_valid(buffer_bytes(&escaped)));
        unescape(buffer_bytes(&escaped), &restored);
        assert_string_equal(buffer_text(&restored), buffer_text(&sample));
        const bool is_text = sample_is_valid(buffer_bytes(&sample));
        assert_int_equal(text_is_valid(buffer_bytes(&sample)), is_text);
        if (escape == TEXT_ESCAPE_BINARY) {
            assert_int_equal(escaped.length == sample.length, is_text);
        }
        buffer_free(&sample);
        buffer_free(&escaped);
        buffer_free(&restored);
    }
}

static void nothing_that_steers_a_terminal_is_left(void **state)
{
    static const char text[] = "\xC3\xA9\0\r\n\x1B[2J\x7F\xC2\x9B\xE2\x80\xAE\xE2\x81\xA6.";
    struct buffer escaped = {0};
    (void)state;
    text_append_escaped(&escaped, (struct bytes){text, sizeof text - 1}, TEXT_ESCAPE_CONTROLS);
    assert_string_equal(buffer_text(&escaped), "\xC3\xA9\\x00\\x0d\\x0a\\x1b[2J\\x7f\\xc2\\x9b"
                                               "\\xe2\\x80\\xae\\xe2\\x81\\xa6.");
    buffer_free(&escaped);
}

static void a_number_is_digits_alone_and_fits(void **state)
{
    static const char *const refused[] = {"", " 1", "-1", "+1", "18446744073709551616"};
    const char *cursor = "18446744073709551615.";
    uint64_t number = 0;
    (void)state;
    assert_true(text_read_number(&cursor, &number));
    assert_true(number == UINT64_MAX);
    assert_string_equal(cursor, ".");
    for (size_t index = 0; index < COUNT_OF(refused); index++) {
        cursor = refused[index];
        assert_false(text_read_number(&cursor, &number));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_moves_to_the_nearest_edge_of_a_character),
        cmocka_unit_test(a_partly_written_character_is_held_back),
        cmocka_unit_test(bytes_that_can_never_be_a_character_are_not_held_back),
        cmocka_unit_test(one_bad_byte_or_nul_is_found_anywhere_in_plain_text),
        cmocka_unit_test(escaping_gives_valid_text_and_loses_nothing),
        cmocka_unit_test(nothing_that_steers_a_terminal_is_left),
        cmocka_unit_test(a_number_is_digits_alone_and_fits),
    };
    return cmocka_run_group_tests(tests, use_utf8, NULL);
}
