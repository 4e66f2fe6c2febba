#include "tests/unit/unit.h"

#include "runtime/files/match.h"

#include <string.h>

/* Adds random text to `plain`, and the same to `mixed` with some of its line ends as CRLF.
 * `offsets` gets where each byte of the one, and its end, is in the other. */
static void make_text(struct dice *dice, size_t length, struct buffer *plain, struct buffer *mixed,
                      size_t *offsets)
{
    for (size_t index = 0; index < length; index++) {
        const char letter = "aab\n\0"[dice_below(dice, 5)];
        offsets[index] = mixed->length;
        buffer_append_text(mixed, letter == '\n' && dice_below(dice, 2) == 0 ? "\r" : "");
        buffer_append(mixed, &letter, 1);
        buffer_append(plain, &letter, 1);
    }
    offsets[length] = mixed->length;
}

static void matches_agree_with_a_plain_search_whatever_the_line_ends(void **state)
{
    enum { LENGTH_MAX = 80 };
    struct dice dice = {{4, 5, 6}};
    size_t found_once = 0;
    (void)state;
    for (int turn = 0; turn < 20000; turn++) {
        struct buffer wanted = {0};
        struct buffer unused = {0};
        struct buffer plain = {0};
        struct buffer mixed = {0};
        size_t offsets[LENGTH_MAX + 1] = {0};
        make_text(&dice, 1 + dice_below(&dice, 5), &wanted, &unused, offsets);
        make_text(&dice, dice_below(&dice, LENGTH_MAX), &plain, &mixed, offsets);
        const struct matches found = match_find(buffer_bytes(&mixed), buffer_bytes(&wanted));
        size_t count = 0;
        uint32_t line = 1;
        for (size_t start = 0; start + wanted.length <= plain.length; start++) {
            const char *const here = buffer_text(&plain) + start;
            if (memcmp(here, buffer_text(&wanted), wanted.length) == 0) {
                assert_true(count >= MATCH_LINES_MAX || found.lines[count] == line);
                assert_true(count > 0 || found.start == offsets[start]);
                assert_true(count > 0 || found.end == offsets[start + wanted.length]);
                count++;
            }
            line += *here == '\n';
        }
        assert_int_equal(found.count, count);
        found_once += count == 1;
        buffer_free(&wanted);
        buffer_free(&unused);
        buffer_free(&plain);
        buffer_free(&mixed);
    }
    assert_true(found_once > 1000);
}

/* To compare at each position would take over 10^12 steps. */
static void text_that_overlaps_itself_everywhere_is_counted(void **state)
{
    enum { SIZE = 4 * 1024 * 1024 };
    char *const text = memset(memory_allocate(SIZE), 'a', SIZE);
    (void)state;
    const struct matches found =
        match_find((struct bytes){text, SIZE}, (struct bytes){text, SIZE / 2});
    assert_int_equal(found.count, SIZE / 2 + 1);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_agree_with_a_plain_search_whatever_the_line_ends),
        cmocka_unit_test(text_that_overlaps_itself_everywhere_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
