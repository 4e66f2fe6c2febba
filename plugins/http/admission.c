#include "http/admission.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

bool admission_lists(const struct config *config, const struct address *peer)
{
    for (size_t index = 0; index < config->range_count; index++) {
        if (address_in_range(peer, &config->ranges[index])) {
            return true;
        }
    }
    return config->range_count == 0;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static const char *find_name(const struct config_names *list, const char *text, size_t length)
{
    for (size_t index = 0; index < list->count; index++) {
        if (is_word(text, length, list->names[index])) {
            return list->names[index];
        }
    }
    return NULL;
}

/* The length of "NAME:PORT" without its port. */
static size_t name_length(const char *authority)
{
    const char *const colon = strrchr(authority, ':');
    const bool has_port = colon != NULL && colon[1 + strspn(colon + 1, "0123456789")] == '\0';
    return has_port ? (size_t)(colon - authority) : strlen(authority);
}

static bool names_loopback(const char *authority)
{
    struct address address;
    return address_parse(authority, name_length(authority), &address) &&
           address_is_loopback(&address);
}

static bool allows_host(const struct config *config, const char *host)
{
    /* Elsewhere than on loopback, only the operator knows the machine's names. */
    return (config->hosts.count == 0 && !address_is_loopback(&config->address)) ||
           names_loopback(host) || find_name(&config->hosts, host, strlen(host)) != NULL ||
           find_name(&config->hosts, host, name_length(host)) != NULL;
}

static bool is_loopback_origin(const char *origin)
{
    const size_t scheme = strcspn(origin, ":");
    return (is_word(origin, scheme, "http") || is_word(origin, scheme, "https")) &&
           strncmp(origin + scheme, "://", 3) == 0 && names_loopback(origin + scheme + 3);
}

static bool header_is_other_than(const struct net_http *request, const char *name,
                                 const char *value)
{
    const char *const given = net_http_header(request, name, NULL);
    return given != NULL && strcasecmp(given, value) != 0;
}

/* With two of one of these, a proxy in front might believe the other. */
static bool repeats_a_header(const struct net_http *request)
{
    static const char *const single[] = {
        "Host",     "Origin",         "Authorization",        "Transfer-Encoding",
        "Mcp-Name", "Mcp-Session-Id", "MCP-Protocol-Version", "Mcp-Method",
    };
    size_t count = 0;
    for (size_t index = 0; count < 2 && index < sizeof single / sizeof *single; index++) {
        net_http_header(request, single[index], &count);
    }
    return count > 1;
}

static struct response_options read_response_options(const struct config *config,
                                                     const struct net_http *request)
{
    const char *const origin = net_http_header(request, "Origin", NULL);
    size_t lines = 0;
    const char *const accept = net_http_header(request, "Accept", &lines);
    const bool any = lines != 1 || accept[0] == '\0' || strstr(accept, "*/*") != NULL;
    const bool named = lines > 0 && strcasestr(accept, "text/event-stream") != NULL;
    return (struct response_options){
        .origin = origin != NULL ? find_name(&config->origins, origin, strlen(origin)) : NULL,
        .keep_alive = request->keep_alive,
        .is_old = request->parser.http_minor == 0,
        .head_only = request->parser.method == HTTP_HEAD,
        .takes_json = any || strcasestr(accept, "application/json") != NULL ||
                      strcasestr(accept, "application/*") != NULL,
        .takes_events = any || named,
        .names_events = named,
    };
}

static enum answer judge_sender(const struct config *config, const struct address *peer,
                                const struct net_http *request,
                                const struct response_options *response_options)
{
    const char *const host = net_http_header(request, "Host", NULL);
    const char *const origin = net_http_header(request, "Origin", NULL);
    if (!admission_lists(config, peer)) {
        return ANSWER_FOREIGN_ADDRESS;
    }
    if (request->parser.http_major != 1) {
        return ANSWER_OTHER_VERSION;
    }
    if (repeats_a_header(request)) {
        return ANSWER_REPEATED_HEADER;
    }
    if (host == NULL && !response_options->is_old) {
        return ANSWER_MISSING_HOST;
    }
    if (host != NULL && !allows_host(config, host)) {
        return ANSWER_FOREIGN_HOST;
    }
    if (origin != NULL && response_options->origin == NULL && !is_loopback_origin(origin)) {
        return ANSWER_FOREIGN_ORIGIN;
    }
    return ANSWER_NONE;
}

static enum answer judge_route(const struct token *token, const struct net_http *request)
{
    const unsigned method = request->parser.method;
    const char *const target = net_http_target(request);
    struct http_parser_url url;
    http_parser_url_init(&url);
    if (http_parser_parse_url(target, strlen(target), 0, &url) != 0) {
        return ANSWER_NOT_FOUND;
    }
    const char *const path = target + url.field_data[UF_PATH].off;
    size_t length = url.field_data[UF_PATH].len;
    length -= length > 0 && path[length - 1] == '/';
    if (is_word(path, length, "/health")) {
        return method == HTTP_GET || method == HTTP_HEAD ? ANSWER_HEALTHY : ANSWER_ONLY_GET;
    }
    if (length > 0 && !is_word(path, length, "/mcp")) {
        return ANSWER_NOT_FOUND;
    }
    /* A browser never sends credentials with its preflight. */
    if (method == HTTP_OPTIONS && net_http_header(request, "Origin", NULL) != NULL) {
        return ANSWER_PREFLIGHT;
    }
    const char *const authorization = net_http_header(request, "Authorization", NULL);
    if (!token_admits(token, authorization)) {
        return authorization == NULL ? ANSWER_MISSING_TOKEN : ANSWER_WRONG_TOKEN;
    }
    return method == HTTP_POST || method == HTTP_DELETE ? ANSWER_NONE : ANSWER_ONLY_POST;
}

static enum answer judge_body(const struct net_http *request,
                              const struct response_options *response_options)
{
    const uint64_t length = request->parser.content_length;
    if (header_is_other_than(request, "Transfer-Encoding", "chunked") ||
        (response_options->is_old && (request->parser.flags & F_CHUNKED))) {
        return ANSWER_OTHER_FRAMING;
    }
    if (header_is_other_than(request, "Content-Encoding", "identity")) {
        return ANSWER_COMPRESSED;
    }
    if (header_is_other_than(request, "Expect", "100-continue")) {
        return ANSWER_OTHER_EXPECTATION;
    }
    if (length != ULLONG_MAX && length > SONBAL_MESSAGE_MAX) {
        return ANSWER_BODY_TOO_LARGE;
    }
    return response_options->takes_json || response_options->takes_events ? ANSWER_NONE
                                                                          : ANSWER_NOT_ACCEPTABLE;
}

enum answer admission_judge(const struct config *config, const struct token *token,
                            const struct address *peer, const struct net_http *request,
                            struct response_options *response_options)
{
    *response_options = read_response_options(config, request);
    enum answer answer = judge_sender(config, peer, request, response_options);
    if (answer == ANSWER_NONE) {
        answer = judge_route(token, request);
    }
    return answer == ANSWER_NONE ? judge_body(request, response_options) : answer;
}
