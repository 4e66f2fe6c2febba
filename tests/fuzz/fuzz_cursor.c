/* A job's cursor is taken exactly when it is three numbers that fit, and then keeps their values.
 */
#include "tests/fuzz/fuzz.h"

#include "host/core/tools/cursor.h"

#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

static regex_t shape;

void fuzz_prepare(void)
{
    REQUIRE(regcomp(&shape, "^c([0-9]+)\\.([0-9]+)\\.([0-9]+)$", REG_EXTENDED) == 0);
}

void fuzz_one(struct bytes input)
{
    char *const text = fuzz_text(&input);
    regmatch_t parts[4];
    uint64_t numbers[3] = {0};
    bool valid = regexec(&shape, text, COUNT_OF(parts), parts, 0) == 0;
    for (size_t index = 0; valid && index < COUNT_OF(numbers); index++) {
        errno = 0;
        numbers[index] = strtoull(text + parts[index + 1].rm_so, NULL, 10);
        valid = errno == 0;
    }
    struct cursor cursor;
    REQUIRE(cursor_parse(text, &cursor) == valid);
    if (valid) {
        struct cursor again;
        char *const formatted = cursor_format(&cursor);
        REQUIRE(cursor.job == numbers[0] && cursor.offsets[STREAM_OUTPUT] == numbers[1] &&
                cursor.offsets[STREAM_ERROR] == numbers[2]);
        REQUIRE(cursor_parse(formatted, &again) && memcmp(&cursor, &again, sizeof again) == 0);
        free(formatted);
    }
    free(text);
}
