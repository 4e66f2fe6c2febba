#include "host/core/tools/pacing.h"

#include <uv.h>

enum {
    /* An answer this small costs less than its wait would. */
    UNPACED_BYTES = 1024,
    /* A turn of the loop starts no more answers once it has made this much. */
    TURN_BYTES = 32 * 1024,
};

static struct {
    TAILQ_HEAD(, paced_answer) waiting;
    uv_idle_t idle;
    size_t spent; /* In this turn. */
    bool making;
} pacing = {.waiting = TAILQ_HEAD_INITIALIZER(pacing.waiting)};

static void on_turn(uv_idle_t *idle);

static void await_turn(void)
{
    if (pacing.idle.loop == NULL) {
        uv_idle_init(uv_default_loop(), &pacing.idle);
    }
    uv_idle_start(&pacing.idle, on_turn);
}

static struct paced_answer *first_wanted(void)
{
    struct paced_answer *answer = NULL;
    TAILQ_FOREACH (answer, &pacing.waiting, link) {
        if (answer->call->is_paused == NULL || !answer->call->is_paused(answer->call)) {
            break;
        }
    }
    return answer;
}

static void make_some(void)
{
    struct paced_answer *answer = NULL;
    pacing.making = true;
    while (pacing.spent < TURN_BYTES && (answer = first_wanted()) != NULL) {
        pacing_remove(answer);
        pacing.spent += answer->bytes;
        answer->make(answer);
    }
    pacing.making = false;
}

static void on_turn(uv_idle_t *idle)
{
    /* After a full turn comes one with no answer, so that the loop gets to its other messages. */
    const bool rest = pacing.spent >= TURN_BYTES;
    pacing.spent = 0;
    if (rest) {
        return;
    }
    make_some();
    if (pacing.spent == 0) {
        uv_idle_stop(idle);
    }
}

void pacing_add(struct paced_answer *answer)
{
    /* A later step of the answer that is being made has had its turn already. */
    if (answer->bytes <= UNPACED_BYTES || pacing.making) {
        answer->make(answer);
        return;
    }
    const bool first = TAILQ_EMPTY(&pacing.waiting);
    TAILQ_INSERT_TAIL(&pacing.waiting, answer, link);
    await_turn();
    /* Making another caller's answer from here could free something that this caller is using. */
    if (first) {
        make_some();
    }
}

void pacing_remove(struct paced_answer *answer)
{
    TAILQ_REMOVE(&pacing.waiting, answer, link);
}

void pacing_resume(void)
{
    if (!TAILQ_EMPTY(&pacing.waiting)) {
        await_turn();
    }
}
