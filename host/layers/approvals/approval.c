#include "host/layers/approvals/approval.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/base/text/quote.h"
#include "host/layers/events/events.h"
#include "host/layers/events/redact.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"
#include "runtime/base/secret.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOOK_MS = 50, DISK_MS = 10 * 1000 };

static const struct {
    const char *name;
    const char *refusal;
} outcomes[] = {
    [APPROVAL_APPROVED] = {"approved", NULL},
    [APPROVAL_DENIED] = {"denied", "the user denied it; do not try another way, but ask the user"},
    [APPROVAL_TIMED_OUT] = {"timed_out", "nobody approved it in time; have the user run `sonbal "
                                         "approvals --watch` on the host, and then try again"},
    [APPROVAL_WITHDRAWN] = {"withdrawn", "its caller ended before the user answered"},
    [APPROVAL_FAILED] = {"failed", "the question could not be stored; tell the user to check that "
                                   "Sonbal's state folder can be written"},
};

struct approval {
    struct approval_observer *observer; /* NULL once it has heard. */
    struct offload offload;
    uv_timer_t timer;
    char *root;
    json_t *event;
    uint64_t deadline_ms;
    bool withdrawn;

    /* These are the worker's while it looks. */
    char id[APPROVAL_ID_LENGTH + 1];
    struct buffer question;
    bool stored; /* Its file has yet to be collected. */
    bool last_look;
    enum approval_outcome outcome;
};

static void look(struct offload *offload)
{
    struct approval *const approval = CONTAINER_OF(offload, struct approval, offload);
    approval->stored =
        approval->stored || approval_store_put(approval->id, buffer_bytes(&approval->question));
    approval->outcome = !approval->stored
                            ? APPROVAL_FAILED
                            : approval_store_collect(approval->id, approval->last_look);
    approval->stored = approval->outcome == APPROVAL_PENDING && !approval->last_look;
}

static void conclude(struct approval *approval, enum approval_outcome outcome)
{
    struct approval_observer *const observer = approval->observer;
    approval->observer = NULL;
    json_object_set_new(approval->event, "answer", json_string(outcomes[outcome].name));
    events_record("approval", approval->root, json_incref(approval->event));
    observer->on_answer(observer, outcomes[outcome].refusal);
}

static void on_looked(struct offload *offload, bool timed_out)
{
    struct approval *const approval = CONTAINER_OF(offload, struct approval, offload);
    if (approval->observer == NULL) {
        return;
    }
    if (timed_out) {
        conclude(approval, APPROVAL_FAILED);
    } else if (approval->outcome != APPROVAL_PENDING) {
        conclude(approval, approval->outcome);
    } else if (approval->last_look) {
        conclude(approval, approval->withdrawn ? APPROVAL_WITHDRAWN : APPROVAL_TIMED_OUT);
    }
}

static void on_closed(uv_handle_t *timer)
{
    struct approval *const approval = CONTAINER_OF(timer, struct approval, timer);

    buffer_free(&approval->question);
    json_decref(approval->event);
    free(approval->root);
    free(approval);
}

static void on_time(uv_timer_t *timer);

static void after_look(struct offload *offload)
{
    struct approval *const approval = CONTAINER_OF(offload, struct approval, offload);
    /* After a look that timed out, one more takes the question away. */
    if (approval->observer != NULL || approval->stored) {
        uv_timer_start(&approval->timer, on_time, LOOK_MS, 0);
    } else {
        uv_close((uv_handle_t *)&approval->timer, on_closed);
    }
}

static void on_time(uv_timer_t *timer)
{
    struct approval *const approval = CONTAINER_OF(timer, struct approval, timer);
    approval->last_look =
        approval->observer == NULL || approval->withdrawn || io_now_ms() >= approval->deadline_ms;
    approval->offload = (struct offload){.run = look, .done = on_looked, .release = after_look};
    offload_perform(&approval->offload, DISK_MS);
}

/* Shows the call as a shell would take it, since a variable can matter as much as an argument. */
static char *quote_command(const struct question *question)
{
    struct strings words = {0};
    if (question->variables != NULL) {
        strings_extend(&words, question->variables);
    }
    strings_extend(&words, question->arguments);
    char *const command = quote_words(&words);
    strings_free(&words);
    return command;
}

struct approval *approval_ask(const struct question *question, struct approval_observer *observer)
{
    const int64_t timeout_ms = settings()->host_tools.approval_timeout_ms;
    const char *const kind = question->kind == QUESTION_CALL ? "call" : "grant";
    struct approval *const approval = memory_zeroed(sizeof *approval);
    memcpy(approval->id, secret_make("").text, APPROVAL_ID_LENGTH);
    approval->observer = observer;
    approval->root = memory_copy_text(question->root);
    approval->deadline_ms = io_now_ms() + (uint64_t)timeout_ms;

    approval->event =
        json_pack("{s:s,s:s,s:o,s:o}", "id", approval->id, "kind", kind, "argv",
                  events_arguments(question->arguments), "reason", redact_text(question->reason));

    uv_timeval64_t now;
    uv_gettimeofday(&now);
    const json_int_t asked_ms = now.tv_sec * 1000 + now.tv_usec / 1000;
    char *const command = quote_command(question);
    json_t *const stored =
        json_pack("{s:s,s:s,s:i,s:o?,s:o,s:o?,s:o,s:o,s:o,s:s,s:I,s:I}", "id", approval->id, "kind",
                  kind, "pid", (int)getpid(), "agent", value_of_text(events_agent()), "project",
                  value_of_text(question->root), "folder", value_of_text(question->folder),
                  "program", value_of_text(question->program), "reason",
                  value_of_text(question->reason), "argv", value_of_texts(question->arguments),
                  "command", command, "asked_ms", asked_ms, "expires_ms", asked_ms + timeout_ms);
    value_append(&approval->question, stored);
    json_decref(stored);
    free(command);

    log_info("%s waits for approval %s; answer with `sonbal approvals --watch`",
             question->arguments->items[0], approval->id);
    uv_timer_init(uv_default_loop(), &approval->timer);
    uv_timer_start(&approval->timer, on_time, 0, 0);
    return approval;
}

const char *approval_id(const struct approval *approval)
{
    return approval->id;
}

void approval_withdraw(struct approval *approval)
{
    approval->withdrawn = true;
}
