#include "host/mcp/methods.h"

#include "host/json/value.h"
#include "host/mcp/progress.h"
#include "host/work/workspace.h"
#include "runtime/base/io.h"

#include <string.h>

enum { BATCH_REPLY_BYTES_MAX = 64 * 1024 * 1024 };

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
    buffer_printf(reply, "\"capabilities\":{\"tools\":{}},\"instructions\":\"%s %s\"",
                  workspace_locked() != NULL
                      ? "Works in one project folder on the user's machine, in a sandbox. No "
                        "workspace_token is needed until someone rotates it. For a program that "
                        "needs the user's login, run `sonbal tools list`, or ask with `sonbal "
                        "tools request NAME --reason TEXT`."
                      : "Runs commands and reads files on the user's machine. First take a token "
                        "for the project's folder with two calls of rotate_workspace_token.",
                  "Use run_process for short commands, and start_process with poll_process for "
                  "long ones. argv is not a shell line.");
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
    if (peer->transport == SONBAL_TRANSPORT_STREAM) {
        peer->revision = revision;
    } else {
        request->exchange->new_session =
            session_add(&peer->sessions, NULL, revision, io_now_ms())->issued;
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

static void on_finished(struct call *call, const struct result *result)
{
    struct request *const request = CONTAINER_OF(call, struct request, call);
    if (request->cancelled) {
        request_accept(request, HTTP_ACCEPTED);
        return;
    }
    if (request->exchange->reply.length > BATCH_REPLY_BYTES_MAX) {
        request_fail(request, HTTP_OK, RPC_INTERNAL_ERROR,
                     "the call was made, but this batch's answers are over 64 MiB; batch fewer");
        return;
    }
    json_t *const text = json_stringn_nocheck(buffer_text(&result->text), result->text.length);
    struct buffer *const reply = request_begin_result(request);
    buffer_append_text(reply, "\"content\":[{\"type\":\"text\",\"text\":");
    value_append(reply, text);
    buffer_append_text(reply, "}],\"structuredContent\":");
    value_append(reply, result->fields);
    buffer_append_text(reply, result->is_error ? ",\"isError\":true" : ",\"isError\":false");
    json_decref(text);
    request_end_result(request);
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
    } else {
        request->call =
            (struct call){.tool = tool, .arguments = arguments, .on_finished = on_finished};
        progress_start(request, json_object_get(json_object_get(params, "_meta"), "progressToken"));
        call_start(&request->call);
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
