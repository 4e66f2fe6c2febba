#include "host/core/mcp/envelope.h"

#include "host/base/json/value.h"
#include "host/core/mcp/elicitation.h"
#include "host/core/mcp/methods.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum revision envelope_revision(struct peer *peer, const struct sonbal_message *headers)
{
    if (headers->protocol_version != NULL) {
        const enum revision named = revision_find(headers->protocol_version);
        return named == REVISION_UNKNOWN ? REVISION_STATELESS : named;
    }
    const struct session *const session =
        headers->session_id != NULL
            ? session_find(&peer->sessions, headers->session_id, io_now_ms())
            : NULL;
    return session != NULL ? session->revision : peer->revision;
}

bool envelope_check_session(struct request *request, const struct sonbal_message *headers)
{
    struct peer *const peer = request->exchange->peer;
    if (request->revision == REVISION_STATELESS) {
        return true;
    }
    if (headers->session_id == NULL) {
        request->shows_forms = peer->shows_forms;
        /* A client names its revision only after initialize, which gave it a session too. */
        const bool lost =
            peer->transport == SONBAL_TRANSPORT_HTTP && headers->protocol_version != NULL;
        if (lost) {
            request_fail(request, HTTP_BAD_REQUEST, RPC_INVALID_REQUEST,
                         "there is no Mcp-Session-Id header; send the one that initialize gave");
        }
        return !lost;
    }
    const struct session *session = session_find(&peer->sessions, headers->session_id, io_now_ms());
    if (session == NULL && peer->transport == SONBAL_TRANSPORT_RELAY) {
        session = session_add(&peer->sessions, headers->session_id, request->revision, io_now_ms());
    }
    if (session == NULL) {
        request_fail(request, HTTP_NOT_FOUND, RPC_INVALID_REQUEST,
                     "this session has ended; send initialize for a new one");
        return false;
    }
    request->session = session->serial;
    request->shows_forms = session->shows_forms;
    request->exchange->origin.client = session->client;
    return true;
}

/* A name that is not plain ASCII travels as =?base64?...?= */
static bool name_matches(const char *header, const char *name)
{
    static const char opening[] = "=?base64?";
    const size_t start = sizeof opening - 1;
    const size_t length = strlen(header);
    if (!text_starts_with(header, opening) || length < start + 2 ||
        strcmp(header + length - 2, "?=") != 0) {
        return strcmp(header, name) == 0;
    }
    char *const encoded = text_format("%.*s", (int)(length - start - 2), header + start);
    struct buffer decoded = {0};
    const bool matches = value_decode_base64(bytes_of_text(encoded), &decoded) &&
                         decoded.length == strlen(name) && strcmp(decoded.data, name) == 0;
    buffer_free(&decoded);
    free(encoded);
    return matches;
}

/* Returns the first header that is missing or unlike the body, or NULL. */
static const char *find_wrong_header(const struct peer *peer, const struct sonbal_message *headers,
                                     const char *version, const char *method, const json_t *params)
{
    const bool optional = peer->transport != SONBAL_TRANSPORT_HTTP;
    const char *const name = value_text(json_object_get(params, "name"));
    if (headers->protocol_version != NULL ? strcmp(headers->protocol_version, version) != 0
                                          : !optional) {
        return "MCP-Protocol-Version";
    }
    if (headers->method != NULL ? strcmp(headers->method, method) != 0 : !optional) {
        return "Mcp-Method";
    }
    if (strcmp(method, "tools/call") == 0 && name != NULL &&
        (headers->name != NULL ? !name_matches(headers->name, name) : !optional)) {
        return "Mcp-Name";
    }
    return NULL;
}

/* Returns false after ending the request. */
static bool check_stateless(struct request *request, const struct sonbal_message *headers,
                            const char *method, const json_t *params)
{
    const json_t *const meta = json_object_get(params, "_meta");
    const char *const version = value_text(json_object_get(meta, META_KEY("protocolVersion")));
    if (version == NULL || !json_is_object(json_object_get(meta, META_KEY("clientCapabilities")))) {
        request_fail(request, HTTP_BAD_REQUEST, RPC_INVALID_PARAMS,
                     "params._meta lacks %s; add it, or speak a revision from %s to %s",
                     version == NULL ? META_KEY("protocolVersion") : META_KEY("clientCapabilities"),
                     revision_name(REVISION_2024_11_05),
                     revision_name(REVISION_LAST_WITH_SESSIONS));
        return false;
    }
    const char *const wrong =
        find_wrong_header(request->exchange->peer, headers, version, method, params);
    if (wrong != NULL) {
        request_fail(request, HTTP_BAD_REQUEST, RPC_HEADER_MISMATCH,
                     "the %s header is missing or unlike the body; send it with the body's value",
                     wrong);
        return false;
    }
    if (revision_find(version) != REVISION_STATELESS) {
        request_fail_with(
            request, HTTP_BAD_REQUEST,
            json_pack("{s:i,s:s,s:{s:[s],s:s}}", "code", (int)RPC_UNSUPPORTED_VERSION, "message",
                      "this revision is not served; use a supported one, or send initialize",
                      "data", "supported", revision_name(REVISION_STATELESS), "requested",
                      version));
        return false;
    }
    return true;
}

static bool is_stateless(const char *method, const json_t *params)
{
    return json_object_get(json_object_get(params, "_meta"), META_KEY("protocolVersion")) != NULL ||
           (method != NULL && strcmp(method, "server/discover") == 0);
}

/* Returns what is wrong with the envelope, or NULL. */
static const char *find_fault(const struct request *request, const json_t *message,
                              const char *method)
{
    const char *const version = value_text(json_object_get(message, "jsonrpc"));
    const json_t *const params = json_object_get(message, "params");
    if (version == NULL || strcmp(version, "2.0") != 0) {
        return "this is not a JSON-RPC message; send an object that has \"jsonrpc\": \"2.0\"";
    }
    if (method == NULL) {
        const bool is_response = json_object_get(message, "method") == NULL &&
                                 (json_object_get(message, "result") != NULL ||
                                  json_object_get(message, "error") != NULL);
        return is_response ? NULL : "the message has no method; give one as a string";
    }
    if (json_object_get(message, "id") != NULL && request->id == NULL) {
        return "the id cannot be used; give an integer, or a string of at most 4 KiB";
    }
    if (params != NULL && !json_is_object(params) && !json_is_null(params)) {
        return "params is not an object; send one, or leave it out";
    }
    if (request->exchange->is_batch &&
        (request->revision == REVISION_STATELESS || strcmp(method, "initialize") == 0)) {
        return "this message cannot be part of a batch; send it by itself";
    }
    return NULL;
}

void envelope_serve(struct request *request, const struct sonbal_message *headers, json_t *message)
{
    const char *const method = value_text(json_object_get(message, "method"));
    json_t *const params = json_object_get(message, "params");
    if (is_stateless(method, params)) {
        request->revision = REVISION_STATELESS;
    }
    const char *const fault = find_fault(request, message, method);
    if (fault != NULL) {
        request_fail(request, HTTP_BAD_REQUEST, RPC_INVALID_REQUEST, "%s", fault);
        return;
    }
    const bool opens_session = method != NULL && strcmp(method, "initialize") == 0;
    if (!opens_session && !envelope_check_session(request, headers)) {
        return;
    }
    if (method == NULL || request->id == NULL) {
        const json_t *const cancelled = json_object_get(params, "requestId");
        if (method != NULL && strcmp(method, "notifications/cancelled") == 0 && cancelled != NULL) {
            request_cancel_in(request->exchange->peer, request->session, cancelled);
        } else if (method == NULL) {
            elicitation_take_response(request, message);
        }
        request_accept(request, HTTP_ACCEPTED);
    } else if (request->revision != REVISION_STATELESS ||
               check_stateless(request, headers, method, params)) {
        methods_serve(request, method, params);
    }
}
