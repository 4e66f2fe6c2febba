#include "host/core/mcp/request.h"

#include "host/base/json/value.h"
#include "host/core/mcp/elicitation.h"
#include "host/core/mcp/progress.h"
#include "net/scan.h"

#include <limits.h>
#include <stdlib.h>

static json_t *parse_id(struct bytes text)
{
    if (text.length == 0 || text.length > REQUEST_ID_BYTES_MAX) {
        return NULL;
    }
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *id = json_loadb(text.data, text.length, flags, NULL);
    id =
        id != NULL ? id : json_loadb(text.data, text.length, flags | JSON_DECODE_INT_AS_REAL, NULL);
    int64_t number = 0;
    if (json_is_string(id) || value_integer(id, &number)) {
        return id;
    }
    json_decref(id);
    return NULL;
}

struct request *request_create(struct exchange *exchange, struct bytes text, enum revision revision)
{
    struct request *const request = memory_zeroed(sizeof *request);
    const struct bytes id = scan_member(text, "id");
    request->exchange = exchange;
    request->revision = revision;
    request->id = parse_id(id);
    buffer_append(&request->id_text, id.data, request->id != NULL ? id.length : 0);
    TAILQ_INSERT_TAIL(&exchange->requests, request, link);
    exchange_hold(exchange);
    return request;
}

static void request_end(struct request *request, unsigned status)
{
    struct exchange *const exchange = request->exchange;
    if (!exchange->is_batch || status == SONBAL_STATUS_CANCELLED) {
        exchange->status = status;
    }
    TAILQ_REMOVE(&exchange->requests, request, link);
    progress_stop(request);
    elicitation_drop(request);
    json_decref(request->id);
    buffer_free(&request->id_text);
    free(request);
    exchange_drop(exchange);
}

void request_accept(struct request *request, enum http_status status)
{
    request_end(request, request->cancelled ? SONBAL_STATUS_CANCELLED : status);
}

static struct buffer *begin_answer(const struct request *request)
{
    struct buffer *const reply = &request->exchange->reply;
    if (request->exchange->is_batch) {
        buffer_append_text(reply, reply->length == 0 ? "[" : ",");
    }
    buffer_append_text(reply, "{\"jsonrpc\":\"2.0\",");
    if (request->id != NULL || request->revision < REVISION_2025_11_25) {
        buffer_append_text(reply, "\"id\":");
        buffer_append_text(reply, request->id != NULL ? request->id_text.data : "null");
        buffer_append_text(reply, ",");
    }
    return reply;
}

void request_fail_with(struct request *request, enum http_status status, json_t *error)
{
    struct buffer *const reply = begin_answer(request);
    buffer_append_text(reply, "\"error\":");
    value_append(reply, error);
    buffer_append_text(reply, "}");
    json_decref(error);
    request_end(request, status);
}

void request_fail(struct request *request, enum http_status status, enum rpc_error code,
                  const char *format, ...)
{
    struct buffer message = {0};
    BUFFER_FORMAT_ARGUMENTS(&message, format);
    request_fail_with(
        request, status,
        json_pack("{s:i,s:o}", "code", (int)code, "message", value_of_text(buffer_text(&message))));
    buffer_free(&message);
}

struct buffer *request_begin_result(struct request *request)
{
    struct buffer *const reply = begin_answer(request);
    buffer_append_text(reply, "\"result\":{");
    return reply;
}

void request_end_result(struct request *request)
{
    struct buffer *const reply = &request->exchange->reply;
    if (request->revision == REVISION_STATELESS) {
        buffer_append_text(reply, ",\"resultType\":\"complete\",\"_meta\":{\"" META_KEY(
                                      "serverInfo") "\":" SERVER_INFO "}");
    }
    buffer_append_text(reply, "}}");
    request_end(request, HTTP_OK);
}

void request_answer(struct request *request, struct bytes result)
{
    struct buffer *const reply = begin_answer(request);
    buffer_append_text(reply, "\"result\":");
    buffer_append(reply, result.data, result.length);
    buffer_append_text(reply, "}");
    request_end(request, HTTP_OK);
}

void request_cancel(struct request *request)
{
    request->cancelled = true;
    progress_stop(request);
    request->call.pending->cancel(request->call.pending);
}

static bool matches(const struct request *request, uint64_t session, const json_t *id)
{
    return request->call.pending != NULL && !request->cancelled && request->session == session &&
           (id == NULL || json_equal(request->id, id));
}

static struct request *find(const struct peer *peer, uint64_t session, const json_t *id)
{
    const struct exchange *exchange = NULL;
    struct request *each = NULL;
    TAILQ_FOREACH (exchange, &peer->exchanges, link) {
        TAILQ_FOREACH (each, &exchange->requests, link) {
            if (matches(each, session, id)) {
                return each;
            }
        }
    }
    return NULL;
}

/* Records a cancellation of `id`. Returns whether it is certain that every request with that id is
 * meant to end. */
static bool all_are_meant(const struct peer *peer, uint64_t session, const json_t *id)
{
    /* Without a session, unrelated clients of one context can use the same id. */
    const bool shared = session == 0 && peer->transport != SONBAL_TRANSPORT_STREAM;
    const struct exchange *exchange = NULL;
    struct request *each = NULL;
    unsigned count = 0;
    unsigned fewest = UINT_MAX;
    TAILQ_FOREACH (exchange, &peer->exchanges, link) {
        TAILQ_FOREACH (each, &exchange->requests, link) {
            if (!matches(each, session, id)) {
                continue;
            }
            if (shared && (count > 0 || (peer->transport == SONBAL_TRANSPORT_HTTP &&
                                         each->revision == REVISION_STATELESS))) {
                return false;
            }
            count++;
            each->cancels++;
            fewest = each->cancels < fewest ? each->cancels : fewest;
        }
    }
    return fewest >= count;
}

void request_cancel_in(struct peer *peer, uint64_t session, const json_t *id)
{
    if (id != NULL && !all_are_meant(peer, session, id)) {
        return;
    }
    struct request *request = NULL;
    while ((request = find(peer, session, id)) != NULL) {
        request_cancel(request);
    }
}
