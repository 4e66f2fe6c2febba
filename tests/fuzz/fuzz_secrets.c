/* The mask on a host tool's output, and the event log's redaction. The input is a size of piece,
 * two secrets on a line each, and then the stream. Where it is cut changes nothing. */
#include "tests/fuzz/fuzz.h"

#include "host/base/text/mask.h"
#include "host/layers/events/redact.h"

#include <stdlib.h>
#include <string.h>

#define KNOWN_SECRET "hunter2-hunter2"

static struct buffer masked(const struct strings *secrets, struct bytes input, size_t piece_size)
{
    struct mask mask = {.secrets = secrets};
    struct buffer output = {0};
    while (input.length > 0) {
        mask_feed(&mask, fuzz_take(&input, piece_size), &output);
    }
    mask_finish(&mask, &output);
    return output;
}

void fuzz_prepare(void)
{
    redact_add_secret(KNOWN_SECRET);
}

void fuzz_one(struct bytes input)
{
    const size_t piece_size = 1 + fuzz_byte(&input) % 16;
    struct strings secrets = {0};
    strings_take(&secrets, fuzz_text(&input));
    strings_take(&secrets, fuzz_text(&input));
    struct buffer whole = masked(&secrets, input, SIZE_MAX);
    struct buffer pieces = masked(&secrets, input, piece_size);
    REQUIRE(fuzz_equal(buffer_bytes(&whole), buffer_bytes(&pieces)));
    for (size_t index = 0; index < secrets.count; index++) {
        const char *const secret = secrets.items[index];
        /* One that overlaps the mask's own text can be made by masking. */
        REQUIRE(strlen(secret) < MASK_LENGTH_MIN || strpbrk(secret, "[]") != NULL ||
                strstr(MASK_TEXT, secret) != NULL ||
                memmem(buffer_text(&whole), whole.length, secret, strlen(secret)) == NULL);
    }
    char *const text = strndup(input.data, input.length);
    json_t *const stored = redact_text(text);
    REQUIRE(json_is_string(stored) && strstr(json_string_value(stored), KNOWN_SECRET) == NULL);
    json_decref(stored);
    free(text);
    buffer_free(&whole);
    buffer_free(&pieces);
    strings_free(&secrets);
}
