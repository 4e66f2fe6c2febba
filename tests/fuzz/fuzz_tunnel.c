/* A poll's reply from the tunnel service, and the connector's URLs. Where jansson can read the
 * whole reply, both find the same commands. */
#include "tests/fuzz/fuzz.h"

#include "openai/batch.h"
#include "openai/url.h"

#include <stdlib.h>
#include <string.h>

static void check_command(struct bytes command, const json_t *expected)
{
    if (expected != NULL) {
        json_t *const parsed = json_loadb(command.data, command.length, JSON_DECODE_ANY, NULL);
        REQUIRE(json_equal(parsed, expected));
        json_decref(parsed);
    }
    struct envelope envelope;
    envelope_read(&envelope, command);
    if (envelope.fault == NULL) {
        REQUIRE(envelope.request_id[0] != '\0' && strpbrk(envelope.shard_token, "\r\n") == NULL);
        free(fuzz_exact((struct bytes){envelope.message.body, envelope.message.body_length}));
    }
    envelope_free(&envelope);
}

static void check_url(const char *text)
{
    struct url url;
    if (url_parse(&url, text)) {
        REQUIRE(url.port != 0 && strpbrk(url.authority, " \r\n") == NULL &&
                strpbrk(url.path, " \r\n") == NULL);
        url_is_loopback(&url);
    }
}

void fuzz_one(struct bytes input)
{
    json_t *const whole = json_loadb(input.data, input.length, JSON_REJECT_DUPLICATES, NULL);
    const json_t *const expected = json_object_get(whole, "commands");
    struct scan commands;
    size_t count = 0;
    if (batch_open(input, &commands)) {
        while (scan_next(&commands)) {
            check_command(commands.value, json_array_get(expected, count++));
        }
        REQUIRE(whole == NULL || count == json_array_size(expected));
    } else {
        REQUIRE(!json_is_array(expected));
    }
    json_decref(whole);
    char *const text = fuzz_text(&input);
    check_url(text);
    free(text);
}
