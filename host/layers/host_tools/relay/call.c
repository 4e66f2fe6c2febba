/* A call of a host tool: plan it, ask if need be, run it, and record it. */
#include "host/base/json/value.h"
#include "host/core/work/ending.h"
#include "host/layers/approvals/approval.h"
#include "host/layers/events/events.h"
#include "host/layers/events/redact.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/relay/launch.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/secret.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_NAME, WORD_CWD, WORD_BOX_FOLDER, WORD_ARGUMENTS };

/* The wait for the caller comes first, so that it cannot keep a call that was allowed for later.
 * After an approval it is planned once more, since its grant may have changed meanwhile. */
enum call_phase { CALL_AWAITING_GH_REQUESTS, CALL_PLANNING, CALL_ASKING, CALL_RUNNING };

struct host_tool_call {
    struct service service;
    struct decision_observer decision_observer;
    struct approval_observer approval_observer;
    struct host_tool_launch launch;
    LIST_ENTRY(host_tool_call) link; /* In CALL_AWAITING_GH_REQUESTS. */
    enum call_phase phase;
    struct caller *caller;
    struct strings command; /* The name, and the arguments as last planned. */
    const char *folder;
    char *aliases;
    struct decision decision;
    struct approval *approval;
    char *approved_program;
    char *approved_reason; /* An approval does not cover a reason to ask that arose after it. */
    struct secret ticket;
    int gh_requests; /* The caller's second connection, until the launch takes it; or -1. */
};

/* They wait for as long as their callers stay, and count against the limit on calls. */
static LIST_HEAD(, host_tool_call) awaiting_gh_requests;

static json_t *describe(const struct host_tool_call *call)
{
    return json_pack("{s:s,s:o,s:o*,s:o*}", "tool", "host_tool", "argv",
                     events_arguments(&call->command), "cwd",
                     call->folder != NULL ? redact_text(call->folder) : NULL, "program",
                     value_of_text(call->decision.grant.path));
}

static void finish(struct host_tool_call *call, const char *event, json_t *fields, int status)
{
    json_t *const all = describe(call);
    json_object_update_new(all, fields);
    caller_record(call->caller, event, all);
    caller_finish(call->caller, status);
    io_close(&call->gh_requests);
    strings_free(&call->command);
    decision_free(&call->decision);
    free(call->aliases);
    free(call->approved_program);
    free(call->approved_reason);
    free(call);
}

static void refuse(struct host_tool_call *call, const char *reason)
{
    caller_say(call->caller, "%.80s was refused: %s", call->command.items[0], reason);
    finish(call, "refusal",
           json_pack("{s:s,s:o}", "status", "host_tool_refused", "reason", redact_text(reason)),
           STATUS_REFUSED);
}

static void on_ended(struct host_tool_launch *launch, const struct work *work)
{
    struct host_tool_call *const call = CONTAINER_OF(launch, struct host_tool_call, launch);
    const char *const name = call->command.items[0];
    struct result result = ending_result(work);
    const char *const message = value_member(result.fields, "message", NULL);
    if (message != NULL) {
        caller_say(call->caller, "%s on the host: %s", name, message);
    } else if (work->ending.kind == ENDING_TIMED_OUT) {
        caller_say(call->caller,
                   "%s was ended after %" PRId64 " ms; the user can grant it again, with its "
                   "other flags and a longer --timeout-ms",
                   name, call->decision.grant.timeout_ms);
    }
    json_object_del(result.fields, "message");
    json_object_del(result.fields, "descendants_killed");
    const int status = ending_exit_status(work);
    /* gh's helper gives this status for a file that it was refused, and gh itself never does. */
    const bool refused =
        work_was_refused(work) || (status == STATUS_REFUSED && strcmp(name, GH_NAME) == 0);
    finish(call, refused ? "refusal" : "host_call", json_incref(result.fields), status);
    result_free(&result);
}

static void run(struct host_tool_call *call)
{
    const int gh_requests = call->gh_requests;
    call->gh_requests = -1;
    call->phase = CALL_RUNNING;
    call->launch.on_end = on_ended;
    host_tool_launch_start(&call->launch, call->caller, &call->decision, call->folder, gh_requests);
}

static void decide(struct host_tool_call *call)
{
    call->phase = CALL_PLANNING;
    const struct decision_request request = {
        .root = call->caller->relay->root.path,
        .folder = call->folder,
        .command = &call->command,
        .variables = &call->caller->variables,
        .aliases = call->aliases,
    };
    decision_begin(&request, &call->decision_observer);
}

static void await_gh_requests(struct host_tool_call *call)
{
    const struct relay *const relay = call->caller->relay;
    struct buffer words = {0};
    call->phase = CALL_AWAITING_GH_REQUESTS;
    call->ticket = secret_make("");
    LIST_INSERT_HEAD(&awaiting_gh_requests, call, link);
    buffer_printf(&words, "%s%c%s%c", call->ticket.text, '\0',
                  relay->for_box ? "" : relay->root.path, '\0');
    caller_send(call->caller, FRAME_TICKET, buffer_bytes(&words));
    buffer_free(&words);
}

void serve_gh_requests(struct caller *caller)
{
    struct host_tool_call *call = LIST_FIRST(&awaiting_gh_requests);
    while (call != NULL && (call->caller->relay != caller->relay ||
                            !secret_matches(&call->ticket, caller->words.items[0]))) {
        call = LIST_NEXT(call, link);
    }
    int gh_requests = caller_detach(caller);
    if (call == NULL) {
        io_close(&gh_requests);
        return;
    }
    LIST_REMOVE(call, link);
    call->gh_requests = gh_requests;
    if (gh_requests >= 0) {
        decide(call);
    } else {
        refuse(call, "the server has run out of descriptors; let other work end");
    }
}

static void on_aliases(struct host_tool_launch *launch, const struct work *work)
{
    struct host_tool_call *const call = CONTAINER_OF(launch, struct host_tool_call, launch);
    const struct capture *const listing = &work->captures[STREAM_OUTPUT];
    /* gh exits with 1 when it has none. */
    if (work->state != WORK_ENDED || work->ending.kind != ENDING_EXITED || work->ending.code > 1 ||
        capture_has_gap(listing)) {
        refuse(call,
               work->ending.kind == ENDING_TIMED_OUT
                   ? "`gh alias list` did not end in 20 s on the host; have the user run it there"
               : capture_has_gap(listing)
                   ? "`gh alias list` prints over 256 KiB on the host; have the user delete some "
                     "aliases"
                   : "`gh alias list` failed on the host; have the user check gh's configuration");
        return;
    }
    call->aliases = memory_copy_text(buffer_text(&listing->head));
    decide(call);
}

static void on_answer(struct approval_observer *observer, const char *refusal)
{
    struct host_tool_call *const call =
        CONTAINER_OF(observer, struct host_tool_call, approval_observer);
    if (refusal != NULL) {
        refuse(call, refusal);
    } else {
        free(call->approved_program);
        free(call->approved_reason);
        call->approved_program = memory_copy_text(call->decision.grant.path);
        call->approved_reason = memory_copy_text(call->decision.verdict.reason);
        decide(call);
    }
}

static void ask(struct host_tool_call *call)
{
    const struct question question = {
        .kind = QUESTION_CALL,
        .root = call->caller->relay->root.path,
        .folder = call->folder,
        .program = call->decision.grant.path,
        .reason = call->decision.verdict.reason,
        .arguments = &call->command,
        .variables = &call->decision.variables,
        .sender = call->caller->sender,
        .topic = call->caller->topic,
    };
    call->phase = CALL_ASKING;
    call->approval = approval_ask(&question, &call->approval_observer);
    caller_say(call->caller,
               "%s waits for the user's approval (%s), because %s; the user answers with `sonbal "
               "approvals --watch`",
               call->command.items[0], approval_id(call->approval), question.reason);
}

/* Takes the decision's arguments for the command, and returns whether they were that already. */
static bool adopt_arguments(struct host_tool_call *call)
{
    const struct strings *const arguments = &call->decision.arguments;
    struct strings command = {0};
    bool same = call->command.count == arguments->count + 1;
    strings_add(&command, call->command.items[0]);
    for (size_t index = 0; index < arguments->count; index++) {
        same = same && strcmp(arguments->items[index], call->command.items[index + 1]) == 0;
        strings_add(&command, arguments->items[index]);
    }
    strings_free(&call->command);
    call->command = command;
    return same;
}

static void on_decision(struct decision_observer *observer, const struct decision *made)
{
    struct host_tool_call *const call =
        CONTAINER_OF(observer, struct host_tool_call, decision_observer);
    decision_free(&call->decision);
    call->decision = *made;
    if (made->problem != NULL || caller_is_gone(call->caller)) {
        refuse(call, made->problem != NULL ? made->problem : "its caller ended first");
        return;
    }
    for (size_t index = 0; index < made->secrets.count; index++) {
        redact_add_secret(made->secrets.items[index]);
    }
    const bool approved = adopt_arguments(call) && call->approved_program != NULL &&
                          strcmp(call->approved_program, made->grant.path) == 0 &&
                          made->verdict.reason != NULL &&
                          strcmp(call->approved_reason, made->verdict.reason) == 0;
    if (made->needs_aliases) {
        call->phase = CALL_RUNNING;
        call->launch.on_end = on_aliases;
        host_tool_launch_aliases(&call->launch, call->caller, &call->decision);
    } else if (made->verdict.kind == VERDICT_REFUSE) {
        refuse(call, made->verdict.reason);
    } else if (made->verdict.kind != VERDICT_RUN && !approved) {
        ask(call);
    } else {
        run(call);
    }
}

static void on_hangup(struct service *service)
{
    struct host_tool_call *const call = CONTAINER_OF(service, struct host_tool_call, service);
    switch (call->phase) {
    case CALL_PLANNING:
        break;
    case CALL_ASKING:
        approval_withdraw(call->approval);
        break;
    case CALL_AWAITING_GH_REQUESTS:
        LIST_REMOVE(call, link);
        refuse(call, "its caller ended first");
        break;
    case CALL_RUNNING:
        work_cancel(call->launch.work);
        break;
    }
}

static bool on_input(struct service *service, struct bytes data)
{
    struct feed *const feed = CONTAINER_OF(service, struct host_tool_call, service)->launch.feed;
    return feed != NULL && feed_take(feed, data);
}

static void on_drained(struct service *service)
{
    struct work *const work = CONTAINER_OF(service, struct host_tool_call, service)->launch.work;
    if (work != NULL) {
        work_pause_output(work, false);
    }
}

void serve_call(struct caller *caller)
{
    const struct relay *const relay = caller->relay;
    char *const *const words = caller->words.items;
    struct host_tool_call *const call = memory_allocate(sizeof *call);
    *call = (struct host_tool_call){
        .service = {on_hangup, on_input, on_drained},
        .decision_observer = {on_decision},
        .approval_observer = {.on_answer = on_answer},
        .caller = caller,
        .gh_requests = -1,
        /* The keeper makes sure that it leads nowhere else. */
        .folder = relay->for_box ? words[WORD_BOX_FOLDER]
                                 : path_beneath(relay->root.path, words[WORD_CWD]),
    };
    strings_add(&call->command, words[WORD_NAME]);
    strings_add_all(&call->command, (const char *const *)words + WORD_ARGUMENTS);
    caller->service = &call->service;
    caller_send(caller, FRAME_TAKEN, bytes_of_text(""));
    /* These use no folder, and a worktree can be outside the project. */
    call->folder = program_is_for_git(words[WORD_NAME]) ? "." : call->folder;
    if (call->folder == NULL || call->folder[0] == '\0') {
        refuse(call, "the working folder is outside the project; change to a folder inside it");
    } else if (strcmp(words[WORD_NAME], GH_NAME) == 0) {
        await_gh_requests(call);
    } else {
        decide(call);
    }
}
