/* The HTTP connector's reader and gate, and the tunnel's reader of responses. The input is a size
 * of piece, and then the stream. Only a request with the token passes, and a stream is refused
 * or means the same, whether it is read whole or in pieces. */
#include "tests/fuzz/fuzz.h"

#include "http/admission.h"

#include <stdlib.h>
#include <string.h>

#define TOKEN "open-sesame"

enum { BODY_LIMIT = 256 };

static struct token token;
static char *origins[] = {(char[]){"https://app.example"}};
static struct config config = {.origins = {COUNT_OF(origins), origins}};

void fuzz_prepare(void)
{
    SHA256((const unsigned char *)TOKEN, strlen(TOKEN), token.digest);
    REQUIRE(address_parse("::1", 3, &config.address));
}

static enum answer judge(const struct net_http *request)
{
    struct response_options response_options;
    const enum answer answer =
        admission_judge(&config, &token, &config.address, request, &response_options);
    size_t count = 0;
    const char *const offered = net_http_header(request, "Authorization", &count);
    REQUIRE(answer != ANSWER_NONE || (count == 1 && strstr(offered, TOKEN) != NULL));
    REQUIRE(response_options.origin == NULL || response_options.origin == origins[0]);
    return answer;
}

/* Notes each head and body. Returns false if the stream was refused. */
static bool read_stream(enum http_parser_type type, struct bytes input, size_t piece_size,
                        struct buffer *notes)
{
    struct net_http http;
    enum net_http_step step = NET_HTTP_MORE;
    net_http_init(&http, type, BODY_LIMIT);
    while (input.length > 0 && step < NET_HTTP_MALFORMED) {
        const size_t offered = size_min(input.length, piece_size);
        size_t used = 0;
        step = net_http_feed(&http, input.data, offered, &used);
        REQUIRE(used <= offered && (step != NET_HTTP_MORE || used == offered));
        fuzz_take(&input, used);
        if (step == NET_HTTP_HEAD) {
            buffer_printf(notes, "head %u ", type == HTTP_REQUEST ? judge(&http) : 0);
            buffer_append(notes, net_buffer_bytes(&http.head), http.head.length);
        } else if (step == NET_HTTP_DONE) {
            buffer_printf(notes, "body %zu ", http.body.length);
            buffer_append(notes, net_buffer_bytes(&http.body), http.body.length);
            net_http_next(&http);
        }
    }
    net_http_free(&http);
    return step < NET_HTTP_MALFORMED;
}

void fuzz_one(struct bytes input)
{
    const size_t piece_size = 1 + fuzz_byte(&input) % 32;
    for (enum http_parser_type type = HTTP_REQUEST; type <= HTTP_RESPONSE; type++) {
        struct buffer whole = {0};
        struct buffer pieces = {0};
        const bool whole_read = read_stream(type, input, SIZE_MAX, &whole);
        const bool pieces_read = read_stream(type, input, piece_size, &pieces);
        REQUIRE(whole_read == pieces_read);
        REQUIRE(!whole_read || fuzz_equal(buffer_bytes(&whole), buffer_bytes(&pieces)));
        buffer_free(&whole);
        buffer_free(&pieces);
    }
    char *const text = fuzz_text(&input);
    struct address_range range;
    REQUIRE(!address_parse_range(text, &range) || range.bits <= 128);
    free(text);
}
