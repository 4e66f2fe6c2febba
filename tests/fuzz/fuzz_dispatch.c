/* MCP. The input is a transport, four lines of headers, and a message on each later line. Each
 * message gets exactly one reply, which is empty or one line of JSON. */
#include "tests/fuzz/fuzz.h"

#include "host/core/mcp/exchange.h"
#include "tests/unit/core_rig.h"

#include <stdlib.h>
#include <string.h>

static unsigned unanswered;
static struct buffer issued_session;

static void check_body(struct exchange *exchange, struct bytes body)
{
    (void)exchange;
    json_t *const value =
        json_loadb(body.data, body.length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(value != NULL && memchr(body.data, '\n', body.length) == NULL &&
            memchr(body.data, '\r', body.length) == NULL);
    json_decref(value);
}

static void on_reply(struct exchange *exchange, unsigned status, struct bytes body,
                     const char *session)
{
    REQUIRE(unanswered-- > 0 && status >= 200 && status < 600);
    if (body.length > 0) {
        check_body(exchange, body);
    }
    if (session != NULL) {
        buffer_free(&issued_session);
        buffer_append_text(&issued_session, session);
    }
    free(exchange);
}

static const char *unless_empty(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

/* A line of "-" ends the session. A session that the server issued replaces the input's. */
static void submit(struct peer *peer, const struct strings *headers, struct bytes line)
{
    char *const body = fuzz_exact(line);
    char *const session =
        memory_copy_text(issued_session.length > 0 ? issued_session.data : headers->items[3]);
    const struct sonbal_message message = {
        .kind = fuzz_equal(line, bytes_of_text("-")) ? SONBAL_MESSAGE_END_SESSION
                                                     : SONBAL_MESSAGE_JSONRPC,
        .body = body,
        .body_length = line.length,
        .protocol_version = unless_empty(headers->items[0]),
        .method = unless_empty(headers->items[1]),
        .name = unless_empty(headers->items[2]),
        .session_id = unless_empty(session),
    };
    struct exchange *const exchange = memory_allocate(sizeof *exchange);
    *exchange = (struct exchange){.on_notification = check_body, .on_reply = on_reply};
    unanswered++;
    exchange_start(exchange, peer, &message);
    free(session);
    free(body);
}

void fuzz_prepare(void)
{
    core_rig_open();
    core_rig_lock();
}

void fuzz_one(struct bytes input)
{
    static const enum sonbal_transport transports[] = {
        SONBAL_TRANSPORT_STREAM, SONBAL_TRANSPORT_HTTP, SONBAL_TRANSPORT_RELAY};
    struct peer peer;
    struct strings headers = {0};
    peer_open(&peer, transports[fuzz_byte(&input) % COUNT_OF(transports)]);
    while (headers.count < 4) {
        strings_take(&headers, fuzz_text(&input));
    }
    while (input.length > 0) {
        submit(&peer, &headers, fuzz_line(&input));
    }
    core_rig_finish_all(bytes_of_text("output\n"), &(struct ending){.kind = ENDING_EXITED});
    REQUIRE(unanswered == 0 && work_slots_used() == 0);
    peer_close(&peer);
    strings_free(&headers);
    buffer_free(&issued_session);
}
