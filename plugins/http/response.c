#include "http/response.h"

#include <http_parser.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define CHALLENGE "WWW-Authenticate: Bearer realm=\"sonbal\""
#define RETRY "Retry-After: 1\r\n"

/* Each message goes into a JSON string as it is, so none has a quotation mark or a backslash. */
static const struct {
    unsigned status;
    const char *message;
    const char *headers;
} answers[] = {
    [ANSWER_HEALTHY] = {200, NULL, NULL},
    [ANSWER_PREFLIGHT] = {204, NULL,
                          "Access-Control-Allow-Methods: GET, POST, DELETE\r\n"
                          "Access-Control-Allow-Headers: Authorization, Content-Type, Mcp-Method, "
                          "Mcp-Name, MCP-Protocol-Version, Mcp-Session-Id\r\n"},
    [ANSWER_MALFORMED] = {400,
                          "the request is not valid HTTP/1.1; check the URL's scheme, and the "
                          "request's headers and framing",
                          NULL},
    [ANSWER_CUT_SHORT] = {400, "the connection ended inside a request; send all of it", NULL},
    [ANSWER_MISSING_HOST] = {400, "there is no Host header; send one", NULL},
    [ANSWER_REPEATED_HEADER] = {400,
                                "Host, Origin, Authorization, Transfer-Encoding or an MCP "
                                "header is repeated; send each once",
                                NULL},
    [ANSWER_MISSING_TOKEN] = {401, "there is no token; send the header Authorization: Bearer TOKEN",
                              CHALLENGE "\r\n"},
    [ANSWER_WRONG_TOKEN] = {401,
                            "the token is wrong; send Authorization: Bearer TOKEN with the "
                            "one in the server's token file",
                            CHALLENGE ", error=\"invalid_token\"\r\n"},
    [ANSWER_FOREIGN_ADDRESS] = {403,
                                "this address is not allowed; add it to allowed_ips in "
                                "http.json",
                                NULL},
    [ANSWER_FOREIGN_HOST] = {403, "this Host is not allowed; add it to allowed_hosts in http.json",
                             NULL},
    [ANSWER_FOREIGN_ORIGIN] = {403,
                               "this Origin is not allowed; add it to allowed_origins in "
                               "http.json",
                               NULL},
    [ANSWER_NOT_FOUND] = {404, "there is no such path; use /mcp", NULL},
    [ANSWER_ONLY_GET] = {405, "this path takes only GET; use /mcp for MCP", "Allow: GET, HEAD\r\n"},
    [ANSWER_ONLY_POST] = {405, "this method is not served; send each message with POST",
                          "Allow: POST, DELETE\r\n"},
    [ANSWER_NOT_ACCEPTABLE] = {406,
                               "no type of answer is accepted; send Accept: "
                               "application/json, text/event-stream",
                               NULL},
    [ANSWER_TOO_SLOW] = {408,
                         "the request came too slowly; send it again, or raise "
                         "read_timeout_ms in http.json",
                         NULL},
    [ANSWER_BODY_TOO_LARGE] = {413, "the message is longer than 16 MiB; send it in smaller parts",
                               NULL},
    [ANSWER_COMPRESSED] = {415, "the body is compressed; send it with no Content-Encoding",
                           "Accept-Encoding: identity\r\n"},
    [ANSWER_OTHER_EXPECTATION] = {417,
                                  "only 100-continue can be expected; remove the Expect "
                                  "header",
                                  NULL},
    [ANSWER_HEAD_TOO_LARGE] = {431, "the headers are longer than 64 KiB; send fewer", NULL},
    [ANSWER_OTHER_FRAMING] = {501,
                              "this Transfer-Encoding is not served; send Content-Length, or "
                              "chunked with HTTP/1.1",
                              NULL},
    [ANSWER_CROWDED] = {503,
                        "there are too many connections; try again, or raise "
                        "max_connections in http.json",
                        RETRY},
    [ANSWER_OVERLOADED] = {503, "the server holds too many unanswered messages; try again", RETRY},
    [ANSWER_STOPPING] = {503, "the server is shutting down; try again once it is back", RETRY},
    [ANSWER_OTHER_VERSION] = {505, "this version of HTTP is not served; use HTTP/1.1", NULL},
};

const char *response_denial(enum answer answer)
{
    const unsigned status = answers[answer].status;
    return status == 401 || status == 403 ? answers[answer].message : NULL;
}

static void put(struct net_stream *stream, const char *text)
{
    net_stream_write(stream, text, strlen(text));
}

static void put_header(struct net_stream *stream, const char *start, const char *value)
{
    if (value != NULL) {
        put(stream, start);
        put(stream, value);
        put(stream, "\r\n");
    }
}

/* The status line, and the headers that every response has. */
static void put_start(struct net_stream *stream, const struct response_options *response_options,
                      unsigned status, const char *session_id)
{
    char line[128];
    snprintf(line, sizeof line, "HTTP/1.1 %u %s\r\n", status,
             http_status_str((enum http_status)status));
    put(stream, line);
    const time_t now = time(NULL);
    struct tm parts;
    strftime(line, sizeof line, "Date: %a, %d %b %Y %H:%M:%S GMT\r\nCache-Control: no-store\r\n",
             gmtime_r(&now, &parts));
    put(stream, line);
    if (!response_options->keep_alive || response_options->is_old) {
        put_header(stream, "Connection: ", response_options->keep_alive ? "keep-alive" : "close");
    }
    put_header(stream, "Mcp-Session-Id: ", session_id);
    put_header(stream,
               "Access-Control-Expose-Headers: Mcp-Session-Id, WWW-Authenticate\r\n"
               "Access-Control-Allow-Origin: ",
               response_options->origin);
}

static void put_json(struct net_stream *stream, const struct response_options *response_options,
                     unsigned status, const char *body, size_t length)
{
    char lines[128] = "\r\n";
    if (status != 204) {
        snprintf(lines, sizeof lines, "%sContent-Length: %zu\r\n\r\n",
                 length > 0 ? "Content-Type: application/json\r\n" : "", length);
    }
    put(stream, lines);
    net_stream_write(stream, body, response_options->head_only || status == 204 ? 0 : length);
}

void response_answer(struct net_stream *stream, const struct response_options *response_options,
                     enum answer answer)
{
    const unsigned status = answers[answer].status;
    char body[512] = "{\"status\":\"ok\"}";
    if (answers[answer].message != NULL) {
        snprintf(body, sizeof body,
                 "{\"jsonrpc\":\"2.0\",\"error\":{\"code\":%d,\"message\":\"%s\"}}",
                 status == 503 ? -32603 : -32600, answers[answer].message);
    }
    put_start(stream, response_options, status, NULL);
    if (answers[answer].headers != NULL) {
        put(stream, answers[answer].headers);
    }
    put_json(stream, response_options, status, body, strlen(body));
}

void response_continue(struct net_stream *stream)
{
    put(stream, "HTTP/1.1 100 Continue\r\n\r\n");
}

void response_reply(struct net_stream *stream, struct response_options *response_options,
                    const struct sonbal_output *reply)
{
    if (reply->status == answers[ANSWER_STOPPING].status && reply->body_length == 0) {
        response_options->keep_alive = false;
        response_answer(stream, response_options, ANSWER_STOPPING);
        return;
    }
    /* A cancelled request gets no JSON-RPC response, which an empty stream is the way to say. */
    const bool cancelled = reply->status == SONBAL_STATUS_CANCELLED;
    if (cancelled ? response_options->takes_events
                  : reply->status == 200 && !response_options->takes_json) {
        response_open_events(stream, response_options, reply->session_id);
        response_event(stream, response_options, reply->body, reply->body_length);
        response_close_events(stream, response_options);
        return;
    }
    const unsigned status = cancelled ? 204 : reply->status;
    put_start(stream, response_options, status, reply->session_id);
    put_header(stream, "Allow: ", status == 405 ? "POST" : NULL);
    put_json(stream, response_options, status, reply->body, reply->body_length);
}

void response_open_events(struct net_stream *stream, struct response_options *response_options,
                          const char *session_id)
{
    response_options->keep_alive = response_options->keep_alive && !response_options->is_old;
    put_start(stream, response_options, 200, session_id);
    put(stream, "Content-Type: text/event-stream\r\nX-Accel-Buffering: no\r\n");
    put(stream, response_options->is_old ? "\r\n" : "Transfer-Encoding: chunked\r\n\r\n");
}

void response_event(struct net_stream *stream, const struct response_options *response_options,
                    const char *message, size_t length)
{
    const char *const field = length > 0 ? "data: " : ":";
    if (!response_options->is_old) {
        char size[32];
        snprintf(size, sizeof size, "%zx\r\n", strlen(field) + length + 2);
        put(stream, size);
    }
    put(stream, field);
    net_stream_write(stream, message, length);
    put(stream, response_options->is_old ? "\n\n" : "\n\n\r\n");
}

void response_close_events(struct net_stream *stream,
                           const struct response_options *response_options)
{
    put(stream, response_options->is_old ? "" : "0\r\n\r\n");
}
