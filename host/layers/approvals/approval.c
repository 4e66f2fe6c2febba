#include "host/layers/approvals/approval.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/layers/approvals/client_question.h"
#include "host/layers/approvals/question.h"
#include "host/layers/events/events.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"
#include "runtime/base/secret.h"
#include "runtime/system/changes.h"

#include <stdlib.h>
#include <string.h>

/* The first two are how often the files are read where the kernel does not announce changes. */
enum { ASKING_LOOK_MS = 50, HOLDING_LOOK_MS = 1000, DISK_MS = 10 * 1000 };

static const char *const refusals[] = {
    [APPROVAL_DENIED] = "the user denied it; do not try another way, but ask the user",
    [APPROVAL_TIMED_OUT] = "nobody approved it in time; have the user run `sonbal approvals "
                           "--watch` on the host, and then try again",
    [APPROVAL_WITHDRAWN] = "its caller ended before the user answered",
    [APPROVAL_FAILED] = "the question could not be stored; tell the user to check that Sonbal's "
                        "state folder can be written",
};

enum approval_phase {
    PHASE_ASKING,
    PHASE_SAVING,     /* The observer saves an "always". */
    PHASE_CONFIRMING, /* Whoever answered has yet to hear how that went. */
    PHASE_HOLDING,    /* A yes is in force, and can be taken back. */
    PHASE_LEAVING,    /* A look timed out, and one more takes the question away. */
    PHASE_OVER,
};

/* One visit to the files. All of it is the worker's while that lasts. */
struct look {
    struct offload offload;
    enum approval_phase phase;
    struct buffer question; /* Until it is stored. */
    bool is_last;
    int changes;
    bool is_announced;
    struct approval_answer offered; /* By the client; APPROVAL_PENDING for none. */
    bool offer_lost;
    struct approval_answer answer;
    bool is_granted;
};

struct approval {
    LIST_ENTRY(approval) link;
    char id[APPROVAL_ID_LENGTH + 1];
    bool lasts;
    char *root;
    char *saving_problem;
    struct approval_observer *observer;
    struct client_question_observer client_observer;
    struct client_question *client_question;
    json_t *question; /* Until it is announced. */
    json_t *event;
    enum approval_phase phase;
    uint64_t deadline_ms;
    bool withdrawn;
    struct approval_answer offered;
    uv_timer_t timer;
    bool is_looking;
    bool looks_again; /* Something happened during the look. */
    struct look look;
};

static struct {
    LIST_HEAD(, approval) approvals;
    int changes; /* Opened at first use, because closing one takes milliseconds. */
    uv_poll_t poll;
    void (*announce)(const json_t *question);
} all = {.changes = -1};

static struct approval *approval_of(struct offload *offload)
{
    return CONTAINER_OF(offload, struct approval, look.offload);
}

static void look_for_answer(const struct approval *approval, struct look *look)
{
    if (look->question.length > 0 &&
        !approval_store_put(approval->id, buffer_bytes(&look->question))) {
        look->answer.outcome = APPROVAL_FAILED;
        return;
    }
    if (look->question.length > 0) {
        char *const folder = approval_store_folder();
        look->is_announced = changes_follow(look->changes, folder, CHANGES_NAMES);
        buffer_free(&look->question);
        free(folder);
    }
    look->offer_lost = look->offered.outcome != APPROVAL_PENDING &&
                       !approval_store_answer_own(approval->id, look->offered);
    look->answer = approval_store_collect(approval->id, look->is_last, approval->lasts);
}

static void run_look(struct offload *offload)
{
    struct approval *const approval = approval_of(offload);
    struct look *const look = &approval->look;
    if (look->phase == PHASE_ASKING) {
        look_for_answer(approval, look);
    } else if (look->phase == PHASE_LEAVING) {
        approval_store_collect(approval->id, true, false);
    } else {
        if (look->phase == PHASE_CONFIRMING) {
            approval_store_confirm(approval->id, look->answer.source, approval->saving_problem);
        }
        look->is_granted = approval_store_is_granted(approval->id);
    }
}

static void conclude(struct approval *approval, struct approval_answer answer,
                     enum approval_phase next)
{
    const enum approval_outcome outcome = answer.outcome;
    const bool is_always = outcome == APPROVAL_ALWAYS;
    approval->phase = next;
    client_question_close(approval->client_question);
    json_object_update_new(
        approval->event,
        json_pack("{s:s,s:o*,s:s*}", "answer",
                  approval_outcome_names[is_always ? APPROVAL_APPROVED : outcome], "always",
                  is_always ? json_true() : NULL, "by",
                  outcome <= APPROVAL_DENIED ? approval_source_names[answer.source] : NULL));
    events_record("approval", approval->root, json_incref(approval->event));
    if (approval->offered.outcome != APPROVAL_PENDING) {
        client_question_record_late(approval->id, approval->root, approval->offered.outcome);
    }
    approval->observer->outcome = outcome;
    approval->observer->on_answer(approval->observer, refusals[outcome]);
}

static void take_answer(struct approval *approval)
{
    const struct look *const look = &approval->look;
    const enum approval_outcome outcome = look->answer.outcome;
    if (look->offered.outcome != APPROVAL_PENDING && !look->offer_lost) {
        approval->offered.outcome = APPROVAL_PENDING;
    }
    if (outcome == APPROVAL_ALWAYS) {
        conclude(approval, look->answer, PHASE_SAVING);
    } else if (outcome != APPROVAL_PENDING) {
        const bool holds = approval->lasts && outcome == APPROVAL_APPROVED;
        conclude(approval, look->answer, holds ? PHASE_HOLDING : PHASE_OVER);
    } else if (look->is_last) {
        const struct approval_answer none = {.outcome = approval->withdrawn ? APPROVAL_WITHDRAWN
                                                                            : APPROVAL_TIMED_OUT};
        conclude(approval, none, PHASE_OVER);
    } else if (approval->question != NULL && all.announce != NULL) {
        all.announce(approval->question);
    }
    json_decref(approval->question);
    approval->question = NULL;
}

static void on_looked(struct offload *offload, bool timed_out)
{
    struct approval *const approval = approval_of(offload);
    const enum approval_phase phase = approval->phase;
    if (phase == PHASE_ASKING && timed_out) {
        conclude(approval, (struct approval_answer){.outcome = APPROVAL_FAILED}, PHASE_LEAVING);
    } else if (phase == PHASE_ASKING) {
        take_answer(approval);
    } else if (phase == PHASE_LEAVING ||
               (phase == PHASE_CONFIRMING && approval->saving_problem == NULL)) {
        approval->phase = PHASE_OVER;
    } else if (phase != PHASE_OVER && !timed_out) {
        approval->phase = approval->look.is_granted ? PHASE_HOLDING : PHASE_OVER;
        if (!approval->look.is_granted) {
            approval->observer->on_revoked(approval->observer);
        }
    }
}

static void on_closed(uv_handle_t *timer)
{
    struct approval *const approval = CONTAINER_OF(timer, struct approval, timer);
    buffer_free(&approval->look.question);
    json_decref(approval->question);
    json_decref(approval->event);
    free(approval->saving_problem);
    free(approval->root);
    free(approval);
}

static void on_time(uv_timer_t *timer);

static void look_soon(struct approval *approval)
{
    approval->looks_again = approval->is_looking;
    if (!approval->is_looking && approval->phase != PHASE_SAVING) {
        uv_timer_start(&approval->timer, on_time, 0, 0);
    }
}

static void after_look(struct offload *offload)
{
    struct approval *const approval = approval_of(offload);
    const bool is_announced = approval->look.is_announced;
    const uint64_t now = io_now_ms();
    approval->is_looking = false;
    if (approval->phase == PHASE_OVER) {
        LIST_REMOVE(approval, link);
        uv_close((uv_handle_t *)&approval->timer, on_closed);
    } else if (approval->looks_again) {
        look_soon(approval);
    } else if (approval->phase == PHASE_ASKING && is_announced) {
        uv_timer_start(&approval->timer, on_time,
                       approval->deadline_ms > now ? approval->deadline_ms - now + 1 : 0, 0);
    } else if (approval->phase != PHASE_SAVING &&
               !(approval->phase == PHASE_HOLDING && is_announced)) {
        uv_timer_start(&approval->timer, on_time,
                       approval->phase == PHASE_HOLDING ? HOLDING_LOOK_MS : ASKING_LOOK_MS, 0);
    }
}

static void on_time(uv_timer_t *timer)
{
    struct approval *const approval = CONTAINER_OF(timer, struct approval, timer);
    struct look *const look = &approval->look;
    approval->is_looking = true;
    approval->looks_again = false;
    look->phase = approval->phase;
    look->is_last = approval->withdrawn || io_now_ms() >= approval->deadline_ms;
    look->offered = approval->offered;
    look->offload = (struct offload){.run = run_look, .done = on_looked, .release = after_look};
    offload_perform(&look->offload, DISK_MS);
}

static void on_changes(uv_poll_t *poll, int status, int events)
{
    (void)poll;
    (void)status;
    (void)events;
    /* Every file of a question starts with its id, and a draft with a dot. */
    struct approval *approval =
        changes_drain(all.changes, "[!.]*") ? LIST_FIRST(&all.approvals) : NULL;
    for (; approval != NULL; approval = LIST_NEXT(approval, link)) {
        look_soon(approval);
    }
}

void approvals_recheck(void)
{
    struct approval *approval = NULL;
    LIST_FOREACH(approval, &all.approvals, link)
    {
        if (approval->phase == PHASE_HOLDING) {
            look_soon(approval);
        }
    }
}

bool approvals_are_rechecking(void)
{
    const struct approval *approval = LIST_FIRST(&all.approvals);
    while (approval != NULL &&
           !(approval->phase == PHASE_HOLDING &&
             (approval->is_looking || (uv_is_active((const uv_handle_t *)&approval->timer) &&
                                       uv_timer_get_due_in(&approval->timer) == 0)))) {
        approval = LIST_NEXT(approval, link);
    }
    return approval != NULL;
}

static int obtain_changes(void)
{
    if (all.changes < 0 && (all.changes = changes_open()) >= 0) {
        if (uv_poll_init(uv_default_loop(), &all.poll, all.changes) == 0) {
            uv_poll_start(&all.poll, UV_READABLE, on_changes);
            uv_unref((uv_handle_t *)&all.poll);
        } else {
            io_close(&all.changes);
        }
    }
    return all.changes;
}

/* It competes with the other answers as they do with each other, by renaming the question's file.
 */
static void on_client_answer(struct client_question_observer *observer,
                             enum approval_outcome outcome)
{
    struct approval *const approval = CONTAINER_OF(observer, struct approval, client_observer);
    approval->offered = (struct approval_answer){outcome, APPROVAL_BY_CLIENT};
    look_soon(approval);
}

void approval_add_topic(struct approval *approval, uint64_t topic)
{
    client_question_add_topic(approval->client_question, topic);
}

struct approval *approval_ask(const struct question *question, struct approval_observer *observer)
{
    const int64_t timeout_ms = settings()->host_tools.approval_timeout_ms;
    struct approval *const approval = memory_zeroed(sizeof *approval);
    memcpy(approval->id, secret_make("").text, APPROVAL_ID_LENGTH);
    approval->lasts = question->kind >= QUESTION_HOST;
    approval->observer = observer;
    approval->root = memory_copy_text(question->root);
    approval->deadline_ms = io_now_ms() + (uint64_t)timeout_ms;
    approval->event = question_as_event(question, approval->id);
    approval->question = question_as_stored(question, approval->id, timeout_ms);
    approval->look.changes = obtain_changes();
    value_append(&approval->look.question, approval->question);
    LIST_INSERT_HEAD(&all.approvals, approval, link);

    log_info("%s waits for approval %s; answer with `sonbal approvals --watch`",
             approval->lasts ? value_member(question->subject, "access", "a request")
                             : question->arguments->items[0],
             approval->id);
    uv_timer_init(uv_default_loop(), &approval->timer);
    look_soon(approval);
    approval->client_observer.on_answer = on_client_answer;
    approval->client_question =
        client_question_open(approval->question, &approval->client_observer);
    approval_add_topic(approval, question->topic);
    return approval;
}

const char *approval_id(const struct approval *approval)
{
    return approval->id;
}

void approval_withdraw(struct approval *approval)
{
    approval->withdrawn = true;
    look_soon(approval);
}

void approval_confirm(struct approval *approval, const char *problem)
{
    approval->saving_problem = problem != NULL ? memory_copy_text(problem) : NULL;
    approval->phase = PHASE_CONFIRMING;
    look_soon(approval);
}

void approvals_announce_with(void (*announce)(const json_t *question))
{
    all.announce = announce;
}

/* Their files go with the server's folder. A host tool's question ends with its caller. */
static void close_layer(void)
{
    struct approval *approval = NULL;
    LIST_FOREACH(approval, &all.approvals, link)
    {
        if (approval->lasts && approval->phase == PHASE_ASKING) {
            conclude(approval, (struct approval_answer){.outcome = APPROVAL_WITHDRAWN}, PHASE_OVER);
        }
    }
}

const struct layer approvals_layer = {.close = close_layer};
