#include "host/core/mcp/methods.h"

#include "host/base/json/value.h"
#include "host/core/mcp/answer.h"
#include "host/core/mcp/elicitation.h"
#include "host/core/mcp/instructions.h"
#include "host/core/mcp/progress.h"
#include "host/core/tools/core_tools.h"
#include "host/core/tools/unread.h"
#include "runtime/base/io.h"

#include <string.h>

enum era { ERA_SESSIONS = 1, ERA_STATELESS = 2 };

struct method {
    const char *name;
    unsigned eras;
    void (*serve)(struct request *request, json_t *params);
};

/* What is cached depends on how this server was started, and is the same for every caller. */
static const char caching[] = ",\"ttlMs\":300000,\"cacheScope\":\"private\"";

static void append_introduction(struct buffer *reply)
{
    buffer_append_text(reply, "\"capabilities\":{\"tools\":{}},\"instructions\":");
    instructions_append(reply);
}

static struct origin_name name_of(const json_t *client_info)
{
    return origin_name_of(value_member(client_info, "name", NULL));
}

/* A stateless request names its client itself. */
static struct origin origin_of(struct request *request, const json_t *params)
{
    const json_t *const info =
        json_object_get(json_object_get(params, "_meta"), META_KEY("clientInfo"));
    struct origin *const origin = &request->exchange->origin;
    origin->client = info != NULL ? name_of(info) : origin->client;
    return *origin;
}

static void initialize(struct request *request, json_t *params)
{
    const char *const wanted = value_text(json_object_get(params, "protocolVersion"));
    if (wanted == NULL) {
        request_fail(request, HTTP_OK, RPC_INVALID_PARAMS,
                     "initialize has no protocolVersion; give one, such as %s",
                     revision_name(REVISION_LAST_WITH_SESSIONS));
        return;
    }
    enum revision revision = revision_find(wanted);
    revision = revision <= REVISION_LAST_WITH_SESSIONS ? revision : REVISION_LAST_WITH_SESSIONS;
    struct peer *const peer = request->exchange->peer;
    const struct origin_name client = name_of(json_object_get(params, "clientInfo"));
    const bool shows_forms = revision >= REVISION_2025_06_18 &&
                             elicitation_is_declared(json_object_get(params, "capabilities"));
    if (peer->transport == SONBAL_TRANSPORT_STREAM) {
        peer->revision = revision;
        peer->shows_forms = shows_forms;
        peer->client = client;
    } else {
        struct session *const session = session_add(&peer->sessions, NULL, revision, io_now_ms());
        session->client = client;
        session->shows_forms = shows_forms;
        request->exchange->new_session = session->issued;
    }
    struct buffer *const reply = request_begin_result(request);
    buffer_printf(reply, "\"protocolVersion\":\"%s\",\"serverInfo\":" SERVER_INFO ",",
                  revision_name(revision));
    append_introduction(reply);
    request_end_result(request);
}

static void discover(struct request *request, json_t *params)
{
    (void)params;
    struct buffer *const reply = request_begin_result(request);
    buffer_printf(reply, "\"supportedVersions\":[\"%s\"],", revision_name(REVISION_STATELESS));
    append_introduction(reply);
    buffer_append_text(reply, caching);
    request_end_result(request);
}

static void ping(struct request *request, json_t *params)
{
    (void)params;
    request_begin_result(request);
    request_end_result(request);
}

static void list_tools(struct request *request, json_t *params)
{
    const json_t *const cursor = json_object_get(params, "cursor");
    const bool absent = cursor == NULL || json_is_null(cursor) ||
                        (json_is_string(cursor) && json_string_length(cursor) == 0);
    if (!absent) {
        request_fail(request, HTTP_OK, RPC_INVALID_PARAMS,
                     "the list of tools has one page; leave the cursor out");
        return;
    }
    const struct bytes tools = tools_list();
    struct buffer *const reply = request_begin_result(request);
    buffer_append_text(reply, "\"tools\":");
    buffer_append(reply, tools.data, tools.length);
    buffer_append_text(reply, request->revision == REVISION_STATELESS ? caching : "");
    request_end_result(request);
}

static bool is_paused(const struct call *call)
{
    const struct exchange *const exchange =
        CONTAINER_OF(call, const struct request, call)->exchange;
    /* A batch's answers are not sent until all have been made, and already count as unread. */
    return !exchange->is_batch && exchange->is_paused != NULL && exchange->is_paused(exchange);
}

static void call_tool(struct request *request, json_t *params)
{
    const char *const name = value_text(json_object_get(params, "name"));
    json_t *const arguments = json_object_get(params, "arguments");
    const struct tool *const tool = name != NULL ? tools_find(name) : NULL;
    if (tool == NULL) {
        request_fail(request, HTTP_OK, RPC_INVALID_PARAMS,
                     "there is no tool named \"%.128s\"; give a name from tools/list",
                     name != NULL ? name : "");
    } else if (arguments != NULL && !json_is_object(arguments) && !json_is_null(arguments)) {
        request_fail(request, HTTP_OK, RPC_INVALID_PARAMS,
                     "arguments is not an object; send one, or leave it out");
    } else if (elicitation_resume(request, tool, params)) {
        return;
    } else if (unread_refuses_calls() && tool != &tool_ping && tool != &tool_cancel_process) {
        request_fail(request, HTTP_OK, RPC_INTERNAL_ERROR,
                     "the call was not made, because clients have left 64 MiB of replies unread; "
                     "read yours, and send it again");
    } else {
        request->call = (struct call){.tool = tool,
                                      .arguments = arguments,
                                      .origin = origin_of(request, params),
                                      .deadline_ms = request->exchange->deadline_ms,
                                      .is_paused = is_paused,
                                      .on_finished = answer_call};
        progress_start(request, json_object_get(json_object_get(params, "_meta"), "progressToken"));
        elicitation_enlist(request, params);
        call_start(&request->call);
        elicitation_review();
    }
}

static const struct method methods[] = {
    {"tools/call", ERA_SESSIONS | ERA_STATELESS, call_tool},
    {"tools/list", ERA_SESSIONS | ERA_STATELESS, list_tools},
    {"ping", ERA_SESSIONS, ping},
    {"initialize", ERA_SESSIONS, initialize},
    {"server/discover", ERA_STATELESS, discover},
};

void methods_serve(struct request *request, const char *method, json_t *params)
{
    const enum era era = request->revision == REVISION_STATELESS ? ERA_STATELESS : ERA_SESSIONS;
    for (size_t index = 0; index < COUNT_OF(methods); index++) {
        if ((methods[index].eras & era) != 0 && strcmp(methods[index].name, method) == 0) {
            methods[index].serve(request, params);
            return;
        }
    }
    request_fail(request, era == ERA_STATELESS ? HTTP_NOT_FOUND : HTTP_OK, RPC_UNKNOWN_METHOD,
                 "there is no method \"%.128s\" in this revision; this server has only tools",
                 method);
}
