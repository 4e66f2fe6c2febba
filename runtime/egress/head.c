#include "runtime/egress/head.h"

#include "net/http.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char head_bad_chunks[] =
    "The sandbox's proxy refuses this chunked body; end each size, chunk and trailer with CRLF.";

struct head {
    struct net_http message;
    enum head_state state;
    size_t length;
    bool expects_body;
    bool has_excess; /* Bytes have followed the end of the message. */
    bool is_for_proxy;
};

static bool is_passed_on(const char *name)
{
    static const char *const dropped[] = {
        "connection",       "host", "keep-alive", "proxy-authorization",
        "proxy-connection", "te",   "upgrade",
    };
    for (size_t index = 0; index < COUNT_OF(dropped); index++) {
        if (strcasecmp(name, dropped[index]) == 0) {
            return false;
        }
    }
    return true;
}

static void append_fields(const struct head *head, struct buffer *onward)
{
    for (struct net_http_field field = {0}; net_http_next_field(&head->message, &field);) {
        if (is_passed_on(field.name)) {
            buffer_printf(onward, "%s: %s\r\n", field.name, field.value);
        }
    }
}

struct head *head_create(enum http_parser_type type)
{
    struct head *const head = memory_zeroed(sizeof *head);
    net_http_init(&head->message, type, 0);
    head->message.discards_body = true;
    return head;
}

void head_free(struct head *head)
{
    if (head != NULL) {
        net_http_free(&head->message);
        free(head);
    }
}

/* The collector announces a head before it uses the last LF, and only with that byte does it judge
 * how the body is framed. A tunnel has no body, whatever its headers say. */
static enum head_state finish(struct head *head, const char *line_feed)
{
    size_t used = 0;
    const enum net_http_step step =
        head_is_connect(head) ? NET_HTTP_DONE : net_http_feed(&head->message, line_feed, 1, &used);
    const http_parser *const parser = &head->message.parser;
    head->expects_body =
        step == NET_HTTP_MORE && (parser->type == HTTP_REQUEST || (parser->flags & F_CHUNKED) != 0);
    return step < NET_HTTP_MALFORMED ? HEAD_COMPLETE : HEAD_MALFORMED;
}

enum head_state head_feed(struct head *head, struct bytes *data)
{
    if (data->length == 0) {
        return head->state;
    }
    const size_t offered = size_min(data->length, HEAD_BYTES_MAX - head->length);
    size_t taken = 0;
    const enum net_http_step step = net_http_feed(&head->message, data->data, offered, &taken);
    if (step == NET_HTTP_HEAD) {
        head->state = finish(head, data->data + taken++);
    } else if (step != NET_HTTP_MORE) {
        head->state = step == NET_HTTP_HEAD_TOO_LARGE ? HEAD_TOO_LARGE : HEAD_MALFORMED;
    } else if (head->length + taken == HEAD_BYTES_MAX) {
        head->state = HEAD_TOO_LARGE;
    }
    head->length += taken;
    *data = (struct bytes){data->data + taken, data->length - taken};
    return head->state;
}

bool head_is_connect(const struct head *head)
{
    const http_parser *const parser = &head->message.parser;
    return parser->type == HTTP_REQUEST && parser->method == HTTP_CONNECT;
}

const char *head_route_request(const struct head *head, struct endpoint *target,
                               struct buffer *onward)
{
    static const char scheme[] = "http://";
    const char *const url = net_http_target(&head->message);
    const http_parser *const parser = &head->message.parser;
    if (head_is_connect(head)) {
        const char *const problem = endpoint_parse(bytes_of_text(url), target);
        return problem == NULL && target->port == 0 ? "it has no port; send HOST:PORT" : problem;
    }
    struct http_parser_url parts;
    http_parser_url_init(&parts);
    if (strncasecmp(url, scheme, strlen(scheme)) != 0 ||
        http_parser_parse_url(url, strlen(url), false, &parts) != 0) {
        return "it is not a whole http:// URL; use CONNECT for anything else";
    }
    const char *host = url + parts.field_data[UF_HOST].off;
    host -= host[-1] == '[';
    const struct bytes authority = {host, strcspn(host, "/?#")};
    const char *const problem = endpoint_parse(authority, target);
    if (problem != NULL) {
        return problem;
    }
    target->port = target->port != 0 ? target->port : 80;
    const char *const path = host + authority.length;
    buffer_printf(onward, "%s %s%s HTTP/%u.%u\r\nHost: %.*s\r\n", http_method_str(parser->method),
                  *path == '/' ? "" : "/", path, parser->http_major, parser->http_minor,
                  (int)authority.length, host);
    append_fields(head, onward);
    buffer_append_text(onward, "Connection: close\r\n\r\n");
    return NULL;
}

bool head_address_to_proxy(struct head *head, const struct endpoint *target, const char *login,
                           struct buffer *onward)
{
    const char *const path = strchr(onward->data, '/');
    const char *const fields = strchr(path, '\n') + 1;
    struct buffer request = {0};
    buffer_printf(&request, "%.*shttp://%s:%u%.*s%s", (int)(path - onward->data), onward->data,
                  target->host, target->port, (int)(fields - path), path, login);
    buffer_append(&request, fields, onward->length - (size_t)(fields - onward->data));
    buffer_free(onward);
    *onward = request;
    head->is_for_proxy = true;
    return !head->has_excess && head->message.parser.method != HTTP_TRACE;
}

int head_status(const struct head *head)
{
    return head->message.parser.status_code;
}

bool head_pass_response(struct head *head, struct buffer *onward)
{
    const http_parser *const parser = &head->message.parser;
    const bool is_final = parser->status_code >= HTTP_STATUS_OK;
    buffer_printf(onward, "HTTP/%u.%u %u %s\r\n", parser->http_major, parser->http_minor,
                  parser->status_code, net_http_target(&head->message));
    append_fields(head, onward);
    buffer_append_text(onward, is_final ? "Connection: close\r\n\r\n" : "\r\n");
    if (!is_final) {
        /* The length runs on, which bounds the number of 1xx heads too. */
        head->state = HEAD_PARTIAL;
        net_http_next(&head->message);
    }
    return is_final;
}

bool head_expects_chunks(const struct head *head)
{
    return head->is_for_proxy ||
           (head->expects_body && (head->message.parser.flags & F_CHUNKED) != 0);
}

bool head_check_chunks(struct head *head, struct bytes data)
{
    size_t used = 0;
    const enum net_http_step step =
        head->expects_body ? net_http_feed(&head->message, data.data, data.length, &used)
                           : NET_HTTP_DONE;
    head->expects_body = step != NET_HTTP_DONE;
    head->has_excess |= used < data.length;
    return step < NET_HTTP_MALFORMED && !(head->is_for_proxy && head->has_excess);
}

void head_append_error(struct buffer *response, enum http_status status, const char *text)
{
    buffer_printf(response,
                  "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\n%s\n",
                  status, http_status_str(status), strlen(text) + 1, text);
}
