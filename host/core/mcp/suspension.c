#include "host/core/mcp/suspension.h"

#include "host/base/json/value.h"
#include "host/core/mcp/progress.h"
#include "net/scan.h"

#include <stdlib.h>

enum { SUSPENSIONS_MAX = 32 };

struct suspension {
    TAILQ_ENTRY(suspension) link;
    struct suspension_observer *observer;
    struct exchange exchange; /* Holds the call's own request, and receives its reply. */
    struct request *waiting;  /* The client's request, or NULL while the client is away. */
    struct pending pending;   /* Of `waiting`. */
    struct secret state;      /* Valid while the client is away. */
    uint64_t digest;
    bool is_given_up;
    bool has_reply;
    struct buffer reply;
};

static struct {
    TAILQ_HEAD(, suspension) list; /* The oldest first. */
    size_t count;
    struct peer peer; /* It has no client, so that no disconnect reaches these calls. */
} all = {.list = TAILQ_HEAD_INITIALIZER(all.list),
         .peer.exchanges = TAILQ_HEAD_INITIALIZER(all.peer.exchanges)};

static void finish(struct suspension *suspension)
{
    struct request *const waiting = suspension->waiting;
    const struct bytes result = scan_member(buffer_bytes(&suspension->reply), "result");
    TAILQ_REMOVE(&all.list, suspension, link);
    all.count--;
    suspension->observer->on_over(suspension->observer);
    if (waiting != NULL && (waiting->cancelled || result.length == 0)) {
        request_accept(waiting, HTTP_ACCEPTED);
    } else if (waiting != NULL) {
        request_answer(waiting, result);
    }
    buffer_free(&suspension->reply);
    free(suspension);
}

static void on_reply(struct exchange *exchange, unsigned status, struct bytes body,
                     const char *session)
{
    struct suspension *const suspension = CONTAINER_OF(exchange, struct suspension, exchange);
    (void)status;
    (void)session;
    suspension->has_reply = true;
    buffer_append(&suspension->reply, body.data, body.length);
    if (suspension->waiting != NULL || suspension->is_given_up) {
        finish(suspension);
    }
}

static void give_up(struct suspension *suspension)
{
    suspension->is_given_up = true;
    if (suspension->has_reply) {
        finish(suspension);
    } else {
        request_cancel(TAILQ_FIRST(&suspension->exchange.requests));
    }
}

static void cancel(struct pending *pending)
{
    give_up(CONTAINER_OF(pending, struct suspension, pending));
}

static bool is_away(const struct suspension *suspension)
{
    return suspension->waiting == NULL && !suspension->is_given_up;
}

bool suspension_has_room(void)
{
    return all.count < SUSPENSIONS_MAX;
}

void suspension_make_room(void)
{
    struct suspension *oldest = suspension_has_room() ? NULL : TAILQ_FIRST(&all.list);
    while (oldest != NULL && !is_away(oldest)) {
        oldest = TAILQ_NEXT(oldest, link);
    }
    if (oldest != NULL) {
        give_up(oldest);
    }
}

struct suspension *suspension_begin(struct request *request, uint64_t digest,
                                    struct suspension_observer *observer)
{
    struct suspension *const suspension = memory_zeroed(sizeof *suspension);
    suspension->observer = observer;
    suspension->pending.cancel = cancel;
    suspension->digest = digest;
    TAILQ_INSERT_TAIL(&all.list, suspension, link);
    all.count++;

    struct exchange *const first = request->exchange;
    suspension->waiting = request_create(first, bytes_of_text(""), request->revision);
    suspension->waiting->id = json_incref(request->id);
    buffer_append_text(&suspension->waiting->id_text, buffer_text(&request->id_text));

    struct exchange *const own = &suspension->exchange;
    own->on_reply = on_reply;
    own->peer = &all.peer;
    TAILQ_INIT(&own->requests);
    TAILQ_INSERT_TAIL(&all.peer.exchanges, own, link);
    progress_stop(request);
    TAILQ_REMOVE(&first->requests, request, link);
    TAILQ_INSERT_TAIL(&own->requests, request, link);
    request->exchange = own;
    exchange_hold(own);
    exchange_drop(first);
    return suspension;
}

bool suspension_is_awaited(const struct suspension *suspension)
{
    return suspension->waiting != NULL && !suspension->is_given_up;
}

void suspension_ask(struct suspension *suspension, const json_t *inputs)
{
    struct request *const waiting = suspension->waiting;
    suspension->waiting = NULL;
    suspension->state = secret_make("state_");
    char *const result =
        value_dump(json_pack("{s:s,s:O,s:s,s:{s:o}}", "resultType", "input_required",
                             "inputRequests", inputs, "requestState", suspension->state.text,
                             "_meta", META_KEY("serverInfo"), json_loads(SERVER_INFO, 0, NULL)));
    request_answer(waiting, bytes_of_text(result));
    free(result);
}

struct suspension_observer *suspension_find(const char *state, uint64_t digest)
{
    const struct suspension *suspension = NULL;
    TAILQ_FOREACH (suspension, &all.list, link) {
        if (state != NULL && is_away(suspension) && secret_matches(&suspension->state, state) &&
            suspension->digest == digest) {
            return suspension->observer;
        }
    }
    return NULL;
}

void suspension_resume(struct suspension *suspension, struct request *request)
{
    suspension->waiting = request;
    call_defer(&request->call, &suspension->pending);
    if (suspension->has_reply) {
        finish(suspension);
    }
}
