/* `sonbal tools list` and `sonbal tools request`, for a caller. */
#include "host/base/json/value.h"
#include "host/core/work/workspace.h"
#include "host/layers/approvals/approval.h"
#include "host/layers/events/redact.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/grants/store.h"
#include "host/layers/host_tools/relay/caller.h"
#include "runtime/base/offload.h"

#include <stdlib.h>
#include <string.h>

enum { DISK_MS = 15 * 1000, REASON_BYTES_MAX = 1024 };

static const char too_slow[] = "the host's disk did not answer in time; try again";

/* One step off the loop. The worker has all but the caller. */
struct lookup {
    struct offload offload;
    struct caller *caller;
    struct grant grant; /* What is asked for: at first only its name, if any, and its project. */
    struct grants found;
    struct grant_change change;
};

struct request {
    struct service service;
    struct approval_observer observer;
    struct approval *approval;
    struct caller *caller;
    char *path;
};

static struct lookup *lookup_of(struct offload *offload)
{
    return CONTAINER_OF(offload, struct lookup, offload);
}

static void release(struct offload *offload)
{
    struct lookup *const lookup = lookup_of(offload);
    grant_free(&lookup->grant);
    grants_free(&lookup->found);
    grant_change_free(&lookup->change);
    free(lookup);
}

/* Takes `path`. */
static void start_lookup(struct caller *caller, const char *name, char *path, struct offload steps)
{
    struct lookup *const lookup = memory_zeroed(sizeof *lookup);
    lookup->offload = steps;
    lookup->offload.release = release;
    lookup->caller = caller;
    lookup->grant = (struct grant){
        .name = name != NULL ? memory_copy_text(name) : NULL,
        .path = path,
        .project = memory_copy_text(caller->relay->root.path),
        .timeout_ms = GRANT_TIMEOUT_MS,
    };
    offload_perform(&lookup->offload, DISK_MS);
}

static void find(struct offload *offload)
{
    struct lookup *const lookup = lookup_of(offload);
    struct grant *const grant = &lookup->grant;
    char **const problem = &lookup->change.problem;
    *problem = grant->name != NULL ? grant_check_name(grant->name) : NULL;
    if (*problem == NULL) {
        *problem = grants_in_force(grant->project, grant->name, &lookup->found);
    }
    if (*problem == NULL && grant->name != NULL && lookup->found.count == 0) {
        grant->path = program_find(grant->name, grant->project, problem);
    }
}

static void on_listed(struct offload *offload, bool timed_out)
{
    const struct lookup *const lookup = lookup_of(offload);
    if (timed_out || lookup->change.problem != NULL) {
        caller_say(lookup->caller, "%s", timed_out ? too_slow : lookup->change.problem);
        caller_finish(lookup->caller, EXIT_FAILURE);
        return;
    }
    char *const list = value_dump(grants_to_json(&lookup->found));
    caller_send(lookup->caller, FRAME_OUTPUT, bytes_of_text(list));
    caller_finish(lookup->caller, EXIT_SUCCESS);
    free(list);
}

void serve_list(struct caller *caller)
{
    start_lookup(caller, NULL, NULL, (struct offload){.run = find, .done = on_listed});
}

static void refuse(struct caller *caller, const char *reason)
{
    const char *const name = caller->words.items[0];
    caller_say(caller, "the request for %.80s was refused: %s", name, reason);
    caller_record(caller, "refusal",
                  json_pack("{s:s,s:[o],s:s,s:o}", "tool", "tools request", "argv",
                            redact_text(name), "status", "request_refused", "reason",
                            redact_text(reason)));
    caller_finish(caller, STATUS_REFUSED);
}

static void succeed(struct caller *caller)
{
    char *const line = text_format("%s is granted, and can be run now%s\n", caller->words.items[0],
                                   workspace_locked() != NULL
                                       ? ": from a script, or directly if commands.allowed has it"
                                       : "");
    caller_send(caller, FRAME_OUTPUT, bytes_of_text(line));
    caller_finish(caller, EXIT_SUCCESS);
    free(line);
}

/* A grant that the user made meanwhile may be stricter, and stays. */
static void store(struct offload *offload)
{
    struct lookup *const lookup = lookup_of(offload);
    grant_change_free(&lookup->change);
    lookup->change = grants_try_add(&lookup->grant);
    offload->retry = lookup->change.busy;
}

static void on_stored(struct offload *offload, bool timed_out)
{
    const struct lookup *const lookup = lookup_of(offload);
    if (timed_out || lookup->change.problem != NULL) {
        refuse(lookup->caller, timed_out ? too_slow : lookup->change.problem);
    } else {
        grant_change_record(&lookup->change, "grant_added");
        succeed(lookup->caller);
    }
}

static void on_answer(struct approval_observer *observer, const char *refusal)
{
    struct request *const request = CONTAINER_OF(observer, struct request, observer);
    struct caller *const caller = request->caller;
    caller->service = NULL;
    if (refusal != NULL) {
        refuse(caller, refusal);
        free(request->path);
    } else {
        start_lookup(caller, caller->words.items[0], request->path,
                     (struct offload){.run = store, .done = on_stored});
    }
    free(request);
}

static void on_hangup(struct service *service)
{
    approval_withdraw(CONTAINER_OF(service, struct request, service)->approval);
}

static void ask(struct caller *caller, const char *path)
{
    struct request *const request = memory_allocate(sizeof *request);
    *request = (struct request){
        {.on_hangup = on_hangup}, {.on_answer = on_answer}, NULL, caller, memory_copy_text(path)};
    const struct strings name = {caller->words.items, 1};
    const struct question question = {
        .kind = QUESTION_GRANT,
        .root = caller->relay->root.path,
        .program = path,
        .reason = caller->words.items[1],
        .arguments = &name,
        .sender = caller->sender,
        .topic = caller->topic,
    };
    request->approval = approval_ask(&question, &request->observer);
    caller->service = &request->service;
    caller_say(caller,
               "the request waits for the user's approval (%s); the user answers with `sonbal "
               "approvals --watch`",
               approval_id(request->approval));
}

static void on_found(struct offload *offload, bool timed_out)
{
    const struct lookup *const lookup = lookup_of(offload);
    if (timed_out || lookup->change.problem != NULL) {
        refuse(lookup->caller, timed_out ? too_slow : lookup->change.problem);
    } else if (lookup->found.count > 0) {
        succeed(lookup->caller);
    } else if (caller_is_gone(lookup->caller)) {
        refuse(lookup->caller, "its caller ended first");
    } else {
        ask(lookup->caller, lookup->grant.path);
    }
}

void serve_request(struct caller *caller)
{
    const size_t length = strlen(caller->words.items[1]);
    if (length == 0 || length > REASON_BYTES_MAX) {
        refuse(caller, "its reason is empty or over 1024 bytes; give a sentence");
    } else {
        start_lookup(caller, caller->words.items[0], NULL,
                     (struct offload){.run = find, .done = on_found});
    }
}
