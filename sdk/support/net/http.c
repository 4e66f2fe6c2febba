#include "net/http.h"

#include <string.h>
#include <strings.h>

static int refuse(struct net_http *http, enum net_http_step step)
{
    http->step = step;
    return -1;
}

static bool end_part(struct net_http *http)
{
    const char *const head = net_buffer_bytes(&http->head);
    size_t length = http->head.length;
    while (length > 0 && (head[length - 1] == ' ' || head[length - 1] == '\t')) {
        length--;
    }
    net_buffer_cut(&http->head, length);
    return net_buffer_add(&http->head, "", 1);
}

static int collect(http_parser *parser, enum net_http_part part, const char *bytes, size_t length)
{
    struct net_http *const http = parser->data;
    if (http->part == NET_HTTP_BODY) {
        return 0; /* A trailer must not pass for a header. */
    }
    /* The parser lets "Host :" by, and another program might take that for Host. */
    if (part == NET_HTTP_NAME && memchr(bytes, ' ', length) != NULL) {
        return refuse(http, NET_HTTP_MALFORMED);
    }
    if ((part != http->part && !end_part(http)) || !net_buffer_add(&http->head, bytes, length)) {
        return refuse(http, NET_HTTP_HEAD_TOO_LARGE);
    }
    http->part = part;
    return 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
    return collect(parser, NET_HTTP_TARGET, bytes, length);
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    return collect(parser, NET_HTTP_NAME, bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    return collect(parser, NET_HTTP_VALUE, bytes, length);
}

static const char *next(const char *part)
{
    return part + strlen(part) + 1;
}

bool net_http_next_field(const struct net_http *http, struct net_http_field *field)
{
    const char *const head = net_buffer_bytes(&http->head);
    field->name = next(field->name != NULL ? field->value : head);
    if (field->name >= head + http->head.length) {
        return false;
    }
    field->value = next(field->name);
    return true;
}

/* Whether the last coding of a Transfer-Encoding value is "chunked". */
static bool ends_in_chunked(const char *codings)
{
    const char *const comma = strrchr(codings, ',');
    const char *const last = comma != NULL ? comma + 1 : codings;
    return strcasecmp(last + strspn(last, " \t"), "chunked") == 0;
}

static int on_head(http_parser *parser)
{
    struct net_http *const http = parser->data;
    if (http->part == NET_HTTP_NAME) {
        return refuse(http, NET_HTTP_MALFORMED);
    }
    if (!end_part(http)) {
        return refuse(http, NET_HTTP_HEAD_TOO_LARGE);
    }
    /* The parser's own idea of chunking misses a tab after the word, and a later header. */
    bool is_chunked = false;
    for (struct net_http_field field = {0}; net_http_next_field(http, &field);) {
        if (strcasecmp(field.name, "Transfer-Encoding") == 0) {
            is_chunked = ends_in_chunked(field.value);
        }
    }
    if (is_chunked != ((parser->flags & F_CHUNKED) != 0)) {
        parser->flags ^= F_CHUNKED;
    }
    net_framing_begin_body(&http->framing, is_chunked);
    const unsigned status = parser->type == HTTP_RESPONSE ? parser->status_code : 0;
    parser->upgrade = 0;
    http->part = NET_HTTP_BODY;
    http->keep_alive = http_should_keep_alive(parser) != 0;
    http->step = NET_HTTP_HEAD;
    http_parser_pause(parser, 1);
    return status / 100 == 1 || status == 204 || status == 304;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct net_http *const http = parser->data;
    return http->discards_body || net_buffer_add(&http->body, bytes, length)
               ? 0
               : refuse(http, NET_HTTP_BODY_TOO_LARGE);
}

static int on_done(http_parser *parser)
{
    struct net_http *const http = parser->data;
    http->step = NET_HTTP_DONE;
    http_parser_pause(parser, 1);
    return 0;
}

static const http_parser_settings callbacks = {
    .on_url = on_target,
    .on_status = on_target,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_done,
};

void net_http_init(struct net_http *http, enum http_parser_type type, size_t body_limit)
{
    *http = (struct net_http){.body = {.limit = body_limit}, .head = {.limit = NET_HTTP_HEAD_MAX}};
    http_parser_init(&http->parser, type);
}

static size_t execute(struct net_http *http, const char *bytes, size_t length)
{
    http_parser *const parser = &http->parser;
    parser->data = http;
    http->step = NET_HTTP_MORE;
    const size_t used = http_parser_execute(parser, &callbacks, bytes, length);
    const enum http_errno error = HTTP_PARSER_ERRNO(parser);
    if (error == HPE_PAUSED) {
        http_parser_pause(parser, 0);
    } else if (error != HPE_OK && http->step < NET_HTTP_MALFORMED) {
        http->step = error == HPE_HEADER_OVERFLOW ? NET_HTTP_HEAD_TOO_LARGE : NET_HTTP_MALFORMED;
    }
    return used;
}

enum net_http_step net_http_feed(struct net_http *http, const char *bytes, size_t length,
                                 size_t *used)
{
    *used = 0;
    http->step = NET_HTTP_MORE;
    while (http->step == NET_HTTP_MORE && *used < length) {
        const size_t left = length - *used;
        if (http->checked == 0) {
            http->checked = net_framing_check(&http->framing, bytes + *used, left);
        }
        if (http->checked == 0) {
            http->step = NET_HTTP_MALFORMED;
            break;
        }
        const size_t taken =
            execute(http, bytes + *used, http->checked < left ? http->checked : left);
        http->checked -= taken;
        *used += taken;
    }
    return http->step;
}

const char *net_http_target(const struct net_http *http)
{
    return net_buffer_bytes(&http->head);
}

const char *net_http_header(const struct net_http *http, const char *name, size_t *count)
{
    const char *first = NULL;
    size_t found = 0;
    for (struct net_http_field field = {0}; net_http_next_field(http, &field);) {
        if (strcasecmp(field.name, name) == 0 && found++ == 0) {
            first = field.value;
        }
    }
    if (count != NULL) {
        *count = found;
    }
    return first;
}

void net_http_next(struct net_http *http)
{
    net_buffer_drop(&http->head, http->head.length);
    net_buffer_drop(&http->body, http->body.length);
    http->framing = (struct net_framing){0};
    http->checked = 0;
    http->part = NET_HTTP_TARGET;
    http->step = NET_HTTP_MORE;
    http_parser_init(&http->parser, (enum http_parser_type)http->parser.type);
}

void net_http_free(struct net_http *http)
{
    net_buffer_free(&http->head);
    net_buffer_free(&http->body);
}
