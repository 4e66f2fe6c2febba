/* One JSON-RPC message of an exchange, from its arrival to its answer. */
#ifndef HOST_CORE_MCP_REQUEST_H
#define HOST_CORE_MCP_REQUEST_H

#include "host/core/mcp/exchange.h"
#include "host/core/tools/tool.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_ACCEPTED = 202,
    HTTP_NO_CONTENT = 204,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_UNAVAILABLE = 503,
};

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_UNKNOWN_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
};

enum { REQUEST_ID_BYTES_MAX = 4096 };

#define SERVER_INFO "{\"name\":\"sonbal\",\"version\":\"" SONBAL_VERSION "\"}"

struct request {
    struct exchange *exchange;
    TAILQ_ENTRY(request) link;
    /* NULL and empty if it has no id that can be echoed. The text is exactly as it was sent. */
    json_t *id;
    struct buffer id_text;
    enum revision revision;
    uint64_t session; /* The serial number of its session, or 0. */
    bool cancelled;
    unsigned cancels; /* How many cancellations have named its id while others shared that. */
    struct call call;
    struct progress *progress;
    bool shows_forms;        /* Its client declared elicitation, in its initialize. */
    struct carrier *carrier; /* Set if its call can carry a question; see elicitation.h. */
};

/* Takes the id from the message's text, which need not be valid or whole. */
struct request *request_create(struct exchange *exchange, struct bytes text,
                               enum revision revision);

/* Each of these ends the request, and frees it. request_accept answers nothing but `status`. */
void request_accept(struct request *request, enum http_status status);
void request_fail(struct request *request, enum http_status status, enum rpc_error code,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* Takes the reference to `error`, which is JSON-RPC's error object. */
void request_fail_with(struct request *request, enum http_status status, json_t *error);
/* request_begin_result gives the buffer for the result's members; request_end_result ends it. */
struct buffer *request_begin_result(struct request *request);
void request_end_result(struct request *request);
/* `result` is a whole JSON object. */
void request_answer(struct request *request, struct bytes result);

/* Stops its work. It ends, now or later, with no answer. */
void request_cancel(struct request *request);

/* Cancels the peer's requests in a session: all of them, or the one that has `id`. A cancellation
 * cannot say which of several with one id it means, so those go on until each has had its own. */
void request_cancel_in(struct peer *peer, uint64_t session, const json_t *id);

#endif
