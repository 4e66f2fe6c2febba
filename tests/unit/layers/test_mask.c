#include "tests/unit/unit.h"

#include "host/base/text/mask.h"

#include <string.h>

/* Marks each byte of each occurrence, and then replaces each chain of overlapping ones. */
static void mask_plainly(const struct strings *secrets, const char *text, struct buffer *output)
{
    size_t end = 0;
    for (size_t position = 0; text[position] != '\0'; position++) {
        const bool covered = position < end;
        for (size_t index = 0; index < secrets->count; index++) {
            const size_t length = strlen(secrets->items[index]);
            if (length >= MASK_LENGTH_MIN && position + length > end &&
                strncmp(text + position, secrets->items[index], length) == 0) {
                end = position + length;
            }
        }
        if (!covered && position < end) {
            buffer_append_text(output, MASK_TEXT);
        } else if (!covered) {
            buffer_append(output, text + position, 1);
        }
    }
}

static char *random_text(struct dice *dice, size_t length)
{
    char *const text = memory_zeroed(length + 1);
    for (size_t index = 0; index < length; index++) {
        text[index] = "xy"[dice_below(dice, 2)];
    }
    return text;
}

static void any_split_gives_the_same_output_and_no_secret(void **state)
{
    (void)state;
    struct dice dice = {{8, 1, 5}};
    size_t masked_rounds = 0;
    for (int round = 0; round < 5000; round++) {
        struct strings secrets = {0};
        for (size_t count = dice_below(&dice, 4); count > 0; count--) {
            strings_take(&secrets, random_text(&dice, 1 + dice_below(&dice, 9)));
        }
        char *const text = random_text(&dice, dice_below(&dice, 80));
        struct buffer expected = {0};
        struct buffer output = {0};
        struct mask mask = {.secrets = &secrets};
        for (const char *rest = text; *rest != '\0';) {
            const size_t length = size_min(strlen(rest), dice_below(&dice, 7));
            mask_feed(&mask, (struct bytes){rest, length}, &output);
            rest += length;
        }
        mask_finish(&mask, &output);
        mask_plainly(&secrets, text, &expected);
        assert_string_equal(buffer_text(&output), buffer_text(&expected));
        for (size_t index = 0; index < secrets.count; index++) {
            assert_true(strlen(secrets.items[index]) < MASK_LENGTH_MIN ||
                        strstr(buffer_text(&output), secrets.items[index]) == NULL);
        }
        masked_rounds += strstr(buffer_text(&output), MASK_TEXT) != NULL;
        buffer_free(&expected);
        buffer_free(&output);
        strings_free(&secrets);
        free(text);
    }
    assert_true(masked_rounds > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_split_gives_the_same_output_and_no_secret)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
