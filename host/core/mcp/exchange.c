/* Turns a connector's message into requests, and their answers into one reply. */
#include "host/core/mcp/exchange.h"

#include "host/base/json/value.h"
#include "host/core/mcp/envelope.h"
#include "host/core/tools/unread.h"
#include "net/scan.h"
#include "runtime/base/io.h"

#include <string.h>

/* These are checked on the text, because a parser's cost is no small multiple of its input. */
enum { DEPTH_MAX = 64, VALUES_MAX = 100000, BATCH_MAX = 100 };

void peer_open(struct peer *peer, enum sonbal_transport transport)
{
    *peer = (struct peer){.transport = transport};
    /* Streamable HTTP says to assume the revision from before its version header. */
    peer->revision =
        transport == SONBAL_TRANSPORT_STREAM ? REVISION_LAST_WITH_SESSIONS : REVISION_2025_03_26;
    sessions_open(&peer->sessions);
    TAILQ_INIT(&peer->exchanges);
}

void peer_close(struct peer *peer)
{
    sessions_close(&peer->sessions);
}

void exchange_hold(struct exchange *exchange)
{
    exchange->holds++;
}

void exchange_drop(struct exchange *exchange)
{
    /* A batch's answers pile up here until its last one. */
    const ptrdiff_t held = --exchange->holds > 0 ? (ptrdiff_t)exchange->reply.length : 0;
    if (held != exchange->counted) {
        unread_count(held - exchange->counted);
        exchange->counted = held;
    }
    if (exchange->holds > 0) {
        return;
    }
    struct buffer reply = exchange->reply;
    const struct secret session = exchange->new_session;
    if (exchange->is_batch && reply.length > 0) {
        buffer_append_text(&reply, "]");
        exchange->status = HTTP_OK;
    }
    TAILQ_REMOVE(&exchange->peer->exchanges, exchange, link);
    exchange->on_reply(exchange, exchange->status, buffer_bytes(&reply),
                       session.text[0] != '\0' ? session.text : NULL);
    buffer_free(&reply);
}

void exchange_abandon(struct exchange *exchange, enum sonbal_abandon_reason reason)
{
    exchange_hold(exchange);
    struct request *next = NULL;
    for (struct request *each = TAILQ_FIRST(&exchange->requests); each != NULL; each = next) {
        next = TAILQ_NEXT(each, link);
        if (!each->cancelled &&
            (reason == SONBAL_ABANDON_CANCEL || each->revision == REVISION_STATELESS)) {
            request_cancel(each);
        }
    }
    exchange_drop(exchange);
}

static void end_session(struct request *request, const struct sonbal_message *message)
{
    struct peer *const peer = request->exchange->peer;
    if (request->revision == REVISION_STATELESS || peer->transport == SONBAL_TRANSPORT_STREAM) {
        request_fail(request, HTTP_METHOD_NOT_ALLOWED, RPC_INVALID_REQUEST,
                     "this protocol revision or transport has no sessions; just disconnect");
        return;
    }
    const bool lenient = peer->transport == SONBAL_TRANSPORT_RELAY;
    struct session *const session =
        message->session_id != NULL
            ? session_find(&peer->sessions, message->session_id, io_now_ms())
            : NULL;
    if (session != NULL) {
        request_cancel_in(peer, session->serial, NULL);
        session_remove(&peer->sessions, session);
    }
    if (session != NULL || lenient) {
        request_accept(request, HTTP_NO_CONTENT);
    } else if (message->session_id != NULL) {
        request_fail(request, HTTP_NOT_FOUND, RPC_INVALID_REQUEST,
                     "this session has ended already, or never began; nothing more is needed");
    } else {
        request_fail(request, HTTP_BAD_REQUEST, RPC_INVALID_REQUEST,
                     "there is no Mcp-Session-Id header; send the one that initialize gave");
    }
}

static json_t *parse(struct bytes text, json_error_t *error)
{
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_t *const value = json_loadb(text.data, text.length, flags, error);
    /* An integer past 64 bits is valid JSON, and deserves its own argument's refusal. */
    return value == NULL && json_error_code(error) == json_error_numeric_overflow
               ? json_loadb(text.data, text.length, flags | JSON_DECODE_INT_AS_REAL, error)
               : value;
}

static void serve_batch(struct request *whole, const struct sonbal_message *message, json_t *batch)
{
    const size_t count = json_array_size(batch);
    if (whole->revision != REVISION_WITH_BATCHES) {
        request_fail(whole, HTTP_BAD_REQUEST, RPC_INVALID_REQUEST,
                     "only revision 2025-03-26 has batches; send each message by itself");
        return;
    }
    if (count == 0 || count > BATCH_MAX) {
        request_fail(whole, HTTP_BAD_REQUEST, RPC_INVALID_REQUEST,
                     "a batch has %zu messages; send 1 to %d", count, BATCH_MAX);
        return;
    }
    if (!envelope_check_session(whole, message)) {
        return;
    }
    struct exchange *const exchange = whole->exchange;
    request_accept(whole, HTTP_ACCEPTED);
    exchange->is_batch = true;
    struct scan scan;
    scan_enter(&scan, (struct bytes){message->body, message->body_length});
    for (size_t index = 0; scan_next(&scan); index++) {
        envelope_serve(request_create(exchange, scan.value, REVISION_WITH_BATCHES), message,
                       json_array_get(batch, index));
    }
}

static void serve_text(struct request *request, const struct sonbal_message *message)
{
    const struct bytes text = {message->body, message->body_length};
    const struct scan_size size = scan_measure(text);
    if (size.depth > DEPTH_MAX || size.values > VALUES_MAX) {
        request_fail(request, HTTP_TOO_LARGE, RPC_INVALID_REQUEST,
                     "the message has %zu levels and %zu values; send at most %d and %d",
                     size.depth, size.values, DEPTH_MAX, VALUES_MAX);
        return;
    }
    json_error_t error;
    json_t *const value = parse(text, &error);
    if (value == NULL) {
        request_fail(request, HTTP_BAD_REQUEST, RPC_PARSE_ERROR,
                     "the message is not JSON: %.*s at byte %d; send one JSON-RPC message in UTF-8",
                     value_cause_length(&error), error.text, error.position);
    } else if (json_is_array(value)) {
        serve_batch(request, message, value);
    } else {
        envelope_serve(request, message, value);
    }
    json_decref(value);
}

static bool headers_fit(const struct sonbal_message *message)
{
    const char *const values[] = {message->protocol_version, message->method, message->name,
                                  message->session_id};
    for (size_t index = 0; index < COUNT_OF(values); index++) {
        if (values[index] != NULL && strlen(values[index]) > SONBAL_HEADER_MAX) {
            return false;
        }
    }
    return true;
}

void exchange_start(struct exchange *exchange, struct peer *peer,
                    const struct sonbal_message *message)
{
    exchange->peer = peer;
    exchange->origin.client = peer->client;
    TAILQ_INIT(&exchange->requests);
    TAILQ_INSERT_TAIL(&peer->exchanges, exchange, link);
    exchange_hold(exchange);
    struct request *const request =
        request_create(exchange, (struct bytes){message->body, message->body_length},
                       envelope_revision(peer, message));
    if (!headers_fit(message)) {
        request_fail(request, HTTP_BAD_REQUEST, RPC_INVALID_REQUEST,
                     "an MCP header is too long; send at most %u bytes in each", SONBAL_HEADER_MAX);
    } else if (message->kind == SONBAL_MESSAGE_OVERSIZED) {
        request_fail(request, HTTP_TOO_LARGE, RPC_INVALID_REQUEST,
                     "the message is over 16 MiB; send less at a time");
    } else if (message->kind == SONBAL_MESSAGE_END_SESSION) {
        end_session(request, message);
    } else {
        serve_text(request, message);
    }
    exchange_drop(exchange);
}
