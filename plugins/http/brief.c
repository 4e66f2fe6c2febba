#include "http/brief.h"

#include <jansson.h>
#include <limits.h>
#include <string.h>

enum { BODY_MAX = 4096 };

bool brief_is_possible(const struct net_http *request)
{
    const uint64_t length = request->parser.content_length;
    return (length <= BODY_MAX || length == ULLONG_MAX) &&
           net_http_header(request, "Transfer-Encoding", NULL) == NULL &&
           net_http_header(request, "Expect", NULL) == NULL;
}

bool brief_is_message(const struct net_http *request)
{
    json_t *const message =
        json_loadb(net_buffer_bytes(&request->body), request->body.length, 0, NULL);
    const char *method = NULL;
    const char *tool = "";
    json_unpack(message, "{s:s,s?{s?s}}", "method", &method, "params", "name", &tool);
    /* Only a call of a tool can take long. */
    const bool brief = request->parser.method == HTTP_DELETE ||
                       (method != NULL && strcmp(method, "tools/call") != 0) ||
                       strcmp(tool, "ping") == 0 || strcmp(tool, "cancel_process") == 0;
    json_decref(message);
    return brief;
}
