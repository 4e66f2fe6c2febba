#include "host/base/json/value.h"
#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/launch.h"
#include "host/layers/events/events.h"
#include "host/layers/events/redact.h"
#include "host/layers/sandbox/access_question.h"
#include "host/layers/sandbox/root_table.h"
#include "net/handle.h"
#include "runtime/base/offload.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DISK_MS = 10 * 1000, REQUESTS_MAX = 256, HOST_BYTES_MAX = 300 };

static const struct parameter reason_parameter = {
    .name = "reason",
    .description = "One sentence, which the user reads.",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = 1024,
};

/* Some models fill in every argument, so a port of 0 counts as none. */
static const struct parameter subjects[ACCESS_KIND_COUNT] = {
    [ACCESS_HOST] = {"host", "NAME or NAME:PORT.", .minimum = 1, .maximum = HOST_BYTES_MAX},
    [ACCESS_READ] = {"read_path", "Outside the project.", .minimum = 1, .maximum = PATH_BYTES_MAX},
    [ACCESS_WRITE] = {"write_path", "Outside the project.", .minimum = 1,
                      .maximum = PATH_BYTES_MAX},
    [ACCESS_PORT] = {"port", "A job's port, to publish to the user.", .type = PARAMETER_INTEGER,
                     .maximum = UINT16_MAX},
};

static const struct parameter wait_parameter = {
    .name = "wait_ms",
    .description = "For the answer.",
    .type = PARAMETER_INTEGER,
    .maximum = 50000,
    .fallback = 20000,
};

/* Reads what was asked for, off the loop. All but the request is the worker's. */
struct reading {
    struct offload offload;
    struct access_call *request;
    enum access_kind kind;
    char *text;
    char *root;
    struct access access;
    bool is_valid;
    char *problem;
};

enum access_call_phase { PHASE_PREPARING, PHASE_CANCELLED, PHASE_WAITING };

struct access_call {
    struct call *call;
    struct pending pending;
    enum access_call_phase phase;
    char *root;
    char *reason;
    uint64_t wait_ms;
    struct access access;
    struct root_sandbox_waiter preparation;
    struct answer_waiter waiter;
    char id[APPROVAL_ID_LENGTH + 1];
    uv_timer_t timer;
};

static size_t request_count;

static void finish(struct access_call *request, struct result result)
{
    if (request->id[0] != '\0') {
        result_set_text(&result, "id", request->id);
    }
    request_count--;
    access_free(&request->access);
    free(request->root);
    free(request->reason);
    net_close_and_free((uv_handle_t *)&request->timer, request);
    call_finish(request->call, result);
}

/* For what the user was never asked about. A question's outcome is logged with the question. */
static void deny_unasked(struct access_call *request, const char *cause, struct result result)
{
    json_t *const fields =
        json_pack("{s:s,s:s,s:o*,s:o}", "tool", request->call->tool->name, "status", "denied",
                  "access", value_of_text(request->access.value), "reason", redact_text(cause));
    origin_describe(&request->call->origin, fields);
    events_record("refusal", request->root, fields);
    finish(request, result);
}

static void deny_for_good(struct access_call *request, const char *problem)
{
    struct result result = result_make("denied");
    result_say(&result, "denied");
    result_note(&result, "The user was not asked: %s.", problem);
    deny_unasked(request, problem, result);
}

/* A result whose note ends with the line by which the user can allow it all the same. */
static struct result not_granted(const struct access_call *request, const char *status,
                                 const char *cause)
{
    char *const command =
        access_command(request->access.kind, request->access.value, request->root);
    struct result result = result_make(status);
    result_say(&result, "%s", status);
    result_note(&result, "Not granted: %s. The user can allow it for good with: %s", cause,
                command);
    free(command);
    return result;
}

/* Answers the call if the rules decide, and returns whether they did. */
static bool answer_by_rules(struct access_call *request)
{
    const struct sandbox_status status = root_sandbox_status(root_table_obtain(request->root));
    if (status.policy == NULL) {
        finish(request, result_error("sandbox_unavailable", "%s", status.problem));
        return true;
    }
    if (access_is_open(&request->access, status.policy, request->root)) {
        char *const ability = access_describe(&request->access);
        struct result result = result_make("granted");
        result_say(&result, "granted: commands can %s", ability);
        if (request->access.real != NULL) {
            result_note(&result, "This holds for commands that start from now on. The file tools "
                                 "stay in the project.");
        }
        free(ability);
        finish(request, result);
        return true;
    }
    char *problem = access_judge(&request->access, status.policy, request->root);
    problem = problem != NULL ? problem : access_try_port(&request->access, status.policy);
    const bool is_refused = problem != NULL;
    if (is_refused) {
        deny_for_good(request, problem);
    }
    free(problem);
    return is_refused;
}

static void on_answer(struct answer_waiter *waiter, const char *cause)
{
    struct access_call *const request = CONTAINER_OF(waiter, struct access_call, waiter);
    if (cause != NULL || !answer_by_rules(request)) {
        finish(request, not_granted(request, "denied",
                                    cause != NULL ? cause : "too many ports are published"));
    }
}

static void stop_waiting(struct access_call *request)
{
    char *const cause = text_format("question %s is pending, and the user answers it with `sonbal "
                                    "approve %s`; call again to wait longer",
                                    request->id, request->id);
    LIST_REMOVE(&request->waiter, link);
    finish(request, not_granted(request, "pending", cause));
    free(cause);
}

static void on_timeout(uv_timer_t *timer)
{
    stop_waiting(CONTAINER_OF(timer, struct access_call, timer));
}

static void cancel(struct pending *pending)
{
    struct access_call *const request = CONTAINER_OF(pending, struct access_call, pending);
    if (request->phase == PHASE_WAITING) {
        stop_waiting(request);
    } else {
        request->phase = PHASE_CANCELLED;
    }
}

static void on_prepared(struct root_sandbox_waiter *waiter, const char *fault)
{
    struct access_call *const request = CONTAINER_OF(waiter, struct access_call, preparation);
    if (fault != NULL || request->phase == PHASE_CANCELLED) {
        finish(request,
               result_error("sandbox_unavailable", "%s", fault != NULL ? fault : "cancelled"));
        return;
    }
    if (answer_by_rules(request)) {
        return;
    }
    json_t *const sender = json_object();
    origin_describe(&request->call->origin, sender);
    const struct access_request question = {.access = &request->access,
                                            .reason = request->reason,
                                            .sender = sender,
                                            .topic = request->call->topic};
    const char *const cause =
        access_question_ask(waiter->sandbox, &question, &request->waiter, request->id);
    json_decref(sender);
    if (cause != NULL) {
        deny_unasked(request, cause, not_granted(request, "denied", cause));
        return;
    }
    /* Even with no wait, the question is to be listed by the time that the call returns. */
    enum { STORING_MS = 20 };
    const uint64_t left = call_time_left_ms(request->call);
    const uint64_t wait_ms = request->wait_ms > STORING_MS ? request->wait_ms : STORING_MS;
    request->phase = PHASE_WAITING;
    uv_update_time(uv_default_loop());
    uv_timer_start(&request->timer, on_timeout, left < wait_ms ? left : wait_ms + 1, 0);
}

static void read_subject(struct offload *offload)
{
    struct reading *const reading = CONTAINER_OF(offload, struct reading, offload);
    reading->problem = access_parse(&reading->access, reading->kind, reading->text, reading->root);
    reading->is_valid = reading->problem == NULL;
    if (reading->is_valid) {
        reading->problem = access_check(&reading->access);
    }
}

static void on_read(struct offload *offload, bool timed_out)
{
    const struct reading *const reading = CONTAINER_OF(offload, struct reading, offload);
    struct access_call *const request = reading->request;
    if (timed_out) {
        finish(request, result_error("execution_failed", "the disk did not answer; try again"));
    } else if (!reading->is_valid) {
        finish(request, result_error("invalid_arguments", "%s", reading->problem));
    } else if (reading->problem != NULL) {
        deny_for_good(request, reading->problem);
    } else {
        request->access = access_copy(&reading->access);
        root_sandbox_prepare(root_table_obtain(request->root), &request->preparation);
    }
}

static void release_reading(struct offload *offload)
{
    struct reading *const reading = CONTAINER_OF(offload, struct reading, offload);
    access_free(&reading->access);
    free(reading->problem);
    free(reading->root);
    free(reading->text);
    free(reading);
}

static void start(struct call *call, const char *root, enum access_kind kind)
{
    struct access_call *const request = memory_allocate(sizeof *request);
    *request = (struct access_call){
        .call = call,
        .pending = {cancel},
        .root = memory_copy_text(root),
        .reason = memory_copy_text(call_text(call, &reason_parameter)),
        .wait_ms = call_integer(call, &wait_parameter),
        .preparation = {.on_prepared = on_prepared, .retry = true},
        .waiter.on_answer = on_answer,
    };
    struct reading *const reading = memory_allocate(sizeof *reading);
    *reading = (struct reading){
        .offload = {.run = read_subject, .done = on_read, .release = release_reading},
        .request = request,
        .kind = kind,
        .text = kind == ACCESS_PORT ? text_format("%" PRIu64, call_integer(call, &subjects[kind]))
                                    : memory_copy_text(call_text(call, &subjects[kind])),
        .root = memory_copy_text(root),
    };
    request_count++;
    uv_timer_init(uv_default_loop(), &request->timer);
    call->topic = work_next_serial();
    call_defer(call, &request->pending);
    offload_perform(&reading->offload, DISK_MS);
}

static void handle(struct call *call)
{
    const struct workspace *const workspace =
        workspace_of_token(call_text(call, &parameter_workspace_token));
    enum access_kind kind = ACCESS_HOST;
    size_t count = 0;
    for (enum access_kind each = 0; each < ACCESS_KIND_COUNT; each++) {
        if (each == ACCESS_PORT ? call_integer(call, &subjects[each]) != 0
                                : call_text(call, &subjects[each]) != NULL) {
            kind = each;
            count++;
        }
    }
    if (count != 1) {
        call_finish(call, result_error("invalid_arguments",
                                       "give exactly one of host, read_path, write_path and port"));
    } else if (workspace == NULL) {
        call_finish(call, result_error("stale_workspace_token",
                                       "this call lacks the workspace's current token, and nobody "
                                       "was asked; if the work there is still yours, call "
                                       "rotate_workspace_token for a new token"));
    } else if (request_count >= REQUESTS_MAX) {
        call_finish(call, result_error("execution_busy",
                                       "%d requests for access already wait; let them end",
                                       REQUESTS_MAX));
    } else {
        start(call, workspace->root.path, kind);
    }
}

const struct tool tool_request_access = {
    .name = "request_access",
    .title = "Ask for access",
    .description = "Asks the user to open one host, path or port to commands. Returns granted, "
                   "denied or pending; call again to wait on.",
    .effect = TOOL_ADDS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &reason_parameter,
            &subjects[ACCESS_HOST],
            &subjects[ACCESS_READ],
            &subjects[ACCESS_WRITE],
            &subjects[ACCESS_PORT],
            &wait_parameter,
            NULL,
        },
    .fields = (const struct field[]){{"id", .type = FIELD_TEXT}, {0}},
    .handle = handle,
};
