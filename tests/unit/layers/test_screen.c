#include "tests/unit/unit.h"

#include "host/base/text/screen.h"
#include "runtime/base/text.h"

#include <string.h>

static struct capture show(struct bytes printed, struct dice *cuts)
{
    struct screen screen = {0};
    struct capture text = {.head_limit = 1 << 24};
    for (size_t done = 0, length = 0; done < printed.length; done += length) {
        length = printed.length - done;
        length = cuts != NULL ? size_min(length, 1 + dice_below(cuts, 5)) : length;
        screen_feed(&screen, (struct bytes){printed.data + done, length}, &text);
    }
    screen_finish(&screen, &text);
    return text;
}

static void the_text_is_clean_and_the_same_however_the_output_arrives(void **state)
{
    static const char *const pieces[] = {
        "word",      " ",      "é",      "🙂",   "\n",     "\r",    "\b",
        "\33[1;31m", "\33[K",  "\33[1K", "\33[2K", "\33[2A", "\33[B", "\33[3C",
        "\33[2D",    "\33[9G", "\33[F",  "\33[E",  "\33[J",  "\33(B", "\33]0;title\a",
    };
    struct dice dice = {{7, 8, 9}};
    (void)state;
    for (int turn = 0; turn < 5000; turn++) {
        struct buffer printed = {0};
        for (size_t count = dice_below(&dice, 40); count > 0; count--) {
            buffer_append_text(&printed, pieces[dice_below(&dice, COUNT_OF(pieces))]);
        }
        struct capture whole = show(buffer_bytes(&printed), NULL);
        struct capture cut = show(buffer_bytes(&printed), &dice);
        assert_string_equal(buffer_text(&whole.head), buffer_text(&cut.head));
        assert_true(text_is_valid(buffer_bytes(&whole.head)));
        assert_null(strpbrk(buffer_text(&whole.head), "\33\r\b\a"));
        capture_free(&whole);
        capture_free(&cut);
        buffer_free(&printed);
    }
}

static void long_text_with_crlf_loses_only_its_carriage_returns(void **state)
{
    struct dice dice = {{1, 2, 3}};
    struct buffer printed = {0};
    struct buffer expected = {0};
    (void)state;
    for (int line = 0; line < 200; line++) {
        const int width = (int)dice_below(&dice, line % 20 == 0 ? 100000 : 100);
        buffer_printf(&printed, "%*dé \r\n", width, line);
        buffer_printf(&expected, "%*dé \n", width, line);
    }
    struct capture shown = show(buffer_bytes(&printed), NULL);
    assert_true(bytes_equal(buffer_bytes(&shown.head), buffer_bytes(&expected)));
    capture_free(&shown);
    buffer_free(&printed);
    buffer_free(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_is_clean_and_the_same_however_the_output_arrives),
        cmocka_unit_test(long_text_with_crlf_loses_only_its_carriage_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
