#include "host/core/connectors/dispatch.h"

#include "host/core/connectors/callback.h"
#include "host/core/connectors/client.h"
#include "host/core/connectors/misuse.h"
#include "host/core/mcp/request.h"
#include "host/core/tools/pacing.h"

#include <stdlib.h>
#include <uv.h>

/* After this many steps the loop sees to its descriptors and timers again. */
enum { STEPS_PER_TURN = 128 };

enum intake { INTAKE_OPEN, INTAKE_DRAINING, INTAKE_REFUSING };

static struct {
    TAILQ_HEAD(, client) all;
    TAILQ_HEAD(, client) due;
    enum intake intake;
    uv_prepare_t prepare;
    uv_async_t wake;
    void (*on_turn)(void);
} dispatch = {
    .all = TAILQ_HEAD_INITIALIZER(dispatch.all),
    .due = TAILQ_HEAD_INITIALIZER(dispatch.due),
};

void dispatch_wake(void)
{
    uv_async_send(&dispatch.wake);
}

void dispatch_add(struct client *client)
{
    TAILQ_INSERT_TAIL(&dispatch.all, client, link);
}

/* The loop thread passes on_prepare before it next sleeps, and needs no waking. */
void dispatch_attend(struct client *client)
{
    if (!client->due) {
        client->due = true;
        TAILQ_INSERT_TAIL(&dispatch.due, client, due_link);
        if (!connector_on_loop_thread()) {
            dispatch_wake();
        }
    }
}

bool dispatch_is_stopping(void)
{
    return dispatch.intake != INTAKE_OPEN;
}

static struct sonbal_output output_of(const struct submission *submission, struct bytes body)
{
    return (struct sonbal_output){
        .size = sizeof(struct sonbal_output),
        .client = submission->client->number,
        .request = submission->handle.number,
        .context = submission->message.context,
        .body = body.data,
        .body_length = body.length,
    };
}

static void on_notification(struct exchange *exchange, struct bytes body)
{
    const struct submission *const submission = CONTAINER_OF(exchange, struct submission, exchange);
    struct connector *const connector = submission->handle.owner;
    const struct sonbal_output output = output_of(submission, body);
    handles_lock();
    const bool wanted = !submission->client->paused && submission->abandonment == ABANDONMENT_NONE;
    handles_unlock();
    if (wanted && connector->library.descriptor.on_notification != NULL &&
        connector_is_live(connector)) {
        callback_enter(connector, "on_notification");
        connector->library.descriptor.on_notification(connector->state, &output);
        callback_leave();
    }
}

/* ABI 1 promised replies during a pause, so they wait only for a connector that knows better. */
static bool is_paused(const struct exchange *exchange)
{
    const struct submission *const submission =
        CONTAINER_OF(exchange, const struct submission, exchange);
    handles_lock();
    const bool paused = submission->client->paused && submission->handle.owner->counts_unread &&
                        !dispatch_is_stopping();
    handles_unlock();
    return paused;
}

/* Gives back part of what a submission held, and wakes the contexts that may have waited for it. */
static void give_back(struct submission *submission, unsigned messages, size_t bytes)
{
    const bool was_full = !client_has_room(submission->client);
    submission->client->unanswered -= messages;
    submission->handle.owner->unanswered_bytes -= bytes;
    submission->cost -= bytes;
    for (struct client *each = was_full ? TAILQ_FIRST(&dispatch.all) : NULL; each != NULL;
         each = TAILQ_NEXT(each, link)) {
        if (each->told_busy) {
            dispatch_attend(each);
        }
    }
}

static void retire(struct submission *submission)
{
    struct client *const client = submission->client;
    TAILQ_REMOVE(submission->state == SUBMISSION_QUEUED ? &client->queued : &client->started,
                 submission, link);
    if (submission->abandonment == ABANDONMENT_ASKED) {
        TAILQ_REMOVE(&client->abandoned, submission, abandoned_link);
    }
    give_back(submission, 1, submission->cost);
    handle_remove(&submission->handle);
    if (client->handle.number == 0) {
        dispatch_attend(client);
    }
}

static void on_reply(struct exchange *exchange, unsigned status, struct bytes body,
                     const char *session)
{
    struct submission *const submission = CONTAINER_OF(exchange, struct submission, exchange);
    struct connector *const connector = submission->handle.owner;
    struct client *const client = submission->client;
    struct sonbal_output output = output_of(submission, body);
    connector->latest = exchange->origin;
    output.status = status;
    output.session_id = session;
    handles_lock();
    retire(submission);
    handles_unlock();
    buffer_free(&submission->body);
    free(submission);
    if (connector_is_live(connector)) {
        callback_enter(connector, "on_reply");
        connector->library.descriptor.on_reply(connector->state, &output);
        callback_leave();
    }
    /* The context is still there, because only a later step of the loop frees one. */
    handles_lock();
    client_note_reply(client, body.length);
    handles_unlock();
}

/* Each of the steps below is entered with the lock, and unlocks. */

static void answer_unstarted(struct submission *submission, unsigned status)
{
    handles_unlock();
    on_reply(&submission->exchange, status, bytes_of_text(""), NULL);
}

static void start(struct submission *submission)
{
    struct client *const client = submission->client;
    TAILQ_REMOVE(&client->queued, submission, link);
    TAILQ_INSERT_TAIL(&client->started, submission, link);
    submission->state = SUBMISSION_STARTED;
    /* A body is neither kept nor counted while its work runs: that would keep a cancel from being
     * read. What the work copies from it is bounded by the slots. */
    give_back(submission, 0, submission->body.length);
    handles_unlock();
    struct buffer body = submission->body;
    submission->body = (struct buffer){0};
    submission->exchange.on_notification = on_notification;
    submission->exchange.on_reply = on_reply;
    submission->exchange.is_paused = is_paused;
    exchange_start(&submission->exchange, &client->peer, &submission->message);
    buffer_free(&body);
}

static void abandon(struct submission *submission)
{
    const enum sonbal_abandon_reason reason = submission->reason;
    TAILQ_REMOVE(&submission->client->abandoned, submission, abandoned_link);
    submission->abandonment = ABANDONMENT_DONE;
    if (submission->state == SUBMISSION_QUEUED) {
        answer_unstarted(submission, SONBAL_STATUS_CANCELLED);
        return;
    }
    handles_unlock();
    exchange_abandon(&submission->exchange, reason);
}

static void tell_ready(struct client *client)
{
    struct connector *const connector = client->handle.owner;
    client->told_busy = false;
    handles_unlock();
    if (connector->library.descriptor.on_ready != NULL && connector_is_live(connector)) {
        callback_enter(connector, "on_ready");
        connector->library.descriptor.on_ready(connector->state, client->number);
        callback_leave();
    }
}

static void leave(struct client *client)
{
    const bool finished = client->handle.number == 0 && client->unanswered == 0;
    TAILQ_REMOVE(&dispatch.due, client, due_link);
    client->due = false;
    if (finished) {
        TAILQ_REMOVE(&dispatch.all, client, link);
    }
    handles_unlock();
    if (finished) {
        peer_close(&client->peer);
        free(client);
    }
}

/* What a disconnect means depends on the message's revision, so that message has to start first. */
static struct submission *first_abandoned(const struct client *client)
{
    struct submission *submission = NULL;
    TAILQ_FOREACH (submission, &client->abandoned, abandoned_link) {
        if (submission->state == SUBMISSION_STARTED ||
            submission->reason == SONBAL_ABANDON_CANCEL) {
            break;
        }
    }
    return submission;
}

/* Does one thing for the context that has waited longest. Returns false if none is due. */
static bool step(void)
{
    handles_lock();
    struct client *const client = TAILQ_FIRST(&dispatch.due);
    if (client == NULL) {
        handles_unlock();
        return false;
    }
    TAILQ_REMOVE(&dispatch.due, client, due_link);
    TAILQ_INSERT_TAIL(&dispatch.due, client, due_link);
    struct submission *const abandoned = first_abandoned(client);
    struct submission *const next = TAILQ_FIRST(&client->queued);
    if (abandoned != NULL) {
        abandon(abandoned);
    } else if (next != NULL && dispatch.intake == INTAKE_REFUSING) {
        answer_unstarted(next, HTTP_UNAVAILABLE);
    } else if (next != NULL && !client->paused) {
        start(next);
    } else if (client->told_busy && client->handle.number != 0 && client_has_room(client)) {
        tell_ready(client);
    } else {
        leave(client);
    }
    return true;
}

static void on_prepare(uv_prepare_t *prepare)
{
    (void)prepare;
    unsigned steps = 0;
    while (steps < STEPS_PER_TURN && step()) {
        steps++;
    }
    /* A context is attended to whenever its pause ends, and at each step of a shutdown. */
    if (steps > 0) {
        pacing_resume();
    }
    dispatch.on_turn();
    handles_lock();
    const bool more = !TAILQ_EMPTY(&dispatch.due);
    handles_unlock();
    if (more) {
        dispatch_wake();
    }
}

void dispatch_open(void (*on_turn)(void))
{
    dispatch.on_turn = on_turn;
    uv_async_init(uv_default_loop(), &dispatch.wake, NULL);
    uv_prepare_init(uv_default_loop(), &dispatch.prepare);
    uv_prepare_start(&dispatch.prepare, on_prepare);
}

static void set_intake(enum intake intake)
{
    struct client *client = NULL;
    handles_lock();
    dispatch.intake = intake > dispatch.intake ? intake : dispatch.intake;
    TAILQ_FOREACH (client, &dispatch.all, link) {
        dispatch_attend(client);
    }
    handles_unlock();
}

void dispatch_stop(void)
{
    set_intake(INTAKE_DRAINING);
}

void dispatch_refuse_queued(void)
{
    set_intake(INTAKE_REFUSING);
}

void dispatch_cancel_all(void)
{
    const struct client *client = NULL;
    struct submission *submission = NULL;
    handles_lock();
    TAILQ_FOREACH (client, &dispatch.all, link) {
        TAILQ_FOREACH (submission, &client->started, link) {
            submission_abandon(submission, SONBAL_ABANDON_CANCEL);
        }
    }
    handles_unlock();
}

bool dispatch_is_idle(void)
{
    const struct client *client = NULL;
    handles_lock();
    TAILQ_FOREACH (client, &dispatch.all, link) {
        if (client->unanswered > 0) {
            break;
        }
    }
    handles_unlock();
    return client == NULL;
}

void dispatch_forget(const struct connector *connector)
{
    size_t position = 0;
    struct handle *handle = NULL;
    handles_lock();
    while ((handle = handle_next(HANDLE_CLIENT, connector, &position)) != NULL) {
        client_shut(CONTAINER_OF(handle, struct client, handle));
    }
    handles_unlock();
}
