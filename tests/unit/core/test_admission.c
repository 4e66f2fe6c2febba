/* A seeded history of jobs, beside a reference that only knows each one's phase. Layers answer
 * late or refuse, launches fail, trees resist their end, and tokens go stale, in any order. */
#include "host/base/config/settings.h"
#include "host/core/work/job.h"
#include "tests/unit/core_rig.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <string.h>

enum { STEPS = 60000, SLOTS = 5, RECENT = 100 };

enum phase { ADMITTING, RUNNING, STUCK, ENDED, REFUSED, PHASE_COUNT };

struct entry {
    struct job_watcher watcher;
    struct job *job; /* Only until it settles. */
    struct secret id;
    struct execution *execution;
    bool cancelled;
    enum phase phase;
    unsigned finished_as; /* Its place among the finished, from 1. */
    const char *outcome;  /* What its watcher saw, until that is checked. */
};

static struct {
    struct dice dice;
    struct workspace *workspace;
    struct secret stale_token;
    struct entry entries[STEPS];
    size_t count;
    struct entry *holders[SLOTS];
    size_t used;
    unsigned finished;
    unsigned seen[PHASE_COUNT];
} model = {.dice = {{4, 5, 6}}};

static bool one_in(size_t count)
{
    return dice_below(&model.dice, count) == 0;
}

static void on_event(struct job_watcher *watcher, enum job_event event)
{
    struct entry *const entry = CONTAINER_OF(watcher, struct entry, watcher);
    const struct work *const work = entry->job->work;
    assert_int_equal(event, JOB_SETTLED);
    entry->outcome = work->state == WORK_REFUSED             ? work->refusal
                     : work->state == WORK_STUCK             ? "stuck"
                     : work->ending.kind == ENDING_CANCELLED ? "cancelled"
                                                             : "exited";
    job_unwatch(entry->job, watcher);
    entry->job = NULL;
}

/* `outcome` is what the job's owner must just have been told, or "" for nothing. */
static void expect(struct entry *entry, enum phase phase, const char *outcome)
{
    assert_string_equal(entry->outcome, outcome);
    entry->outcome = "";
    if (phase == STUCK || (phase == ENDED && entry->phase != STUCK)) {
        entry->finished_as = ++model.finished;
    }
    entry->phase = phase;
    model.seen[phase]++;
}

static void start(void)
{
    const bool stale = one_in(6);
    struct entry *const entry = &model.entries[model.count++];
    struct job *const job = job_create(work_create("start_process"));
    *entry = (struct entry){{.on_event = on_event}, job, job->id, .outcome = ""};
    job_watch(job, &entry->watcher);
    job_start(job, stale ? model.stale_token.text : model.workspace->token.text);
    if (stale || model.used == SLOTS) {
        expect(entry, REFUSED, stale ? "stale_workspace_token" : "execution_busy");
    } else {
        expect(entry, ADMITTING, "");
        model.holders[model.used++] = entry;
    }
}

static void leave_layer(struct entry *entry)
{
    if (one_in(8)) {
        work_refuse(entry->job->work, "command_refused", "no");
        expect(entry, REFUSED, "command_refused");
        return;
    }
    core_rig.launch_error = one_in(8) ? EMFILE : 0;
    work_continue(entry->job->work);
    if (entry->cancelled) {
        expect(entry, ENDED, "cancelled");
    } else if (core_rig.launch_error != 0) {
        expect(entry, REFUSED, "execution_failed");
    } else {
        expect(entry, RUNNING, "");
        entry->execution = entry->job->work->execution;
    }
}

static void advance(struct entry *entry)
{
    struct execution *const execution = entry->execution;
    if (entry->phase != STUCK && one_in(5)) {
        work_cancel(entry->job->work);
        entry->cancelled = true;
        expect(entry, entry->phase, "");
    } else if (entry->phase == ADMITTING) {
        leave_layer(entry);
    } else if (entry->phase == RUNNING && one_in(10)) {
        execution->observer->on_stuck(execution->observer,
                                      &(struct ending){.kind = ENDING_CLEANUP_INCOMPLETE});
        expect(entry, STUCK, "stuck");
    } else if (entry->phase == RUNNING || one_in(30)) {
        /* A stuck tree stays so long that its job is often forgotten first. */
        assert_int_equal(execution->cancelled, entry->cancelled);
        core_rig_end(execution,
                     &(struct ending){.kind = entry->cancelled ? ENDING_CANCELLED : ENDING_EXITED});
        expect(entry, ENDED,
               entry->phase == STUCK ? ""
               : entry->cancelled    ? "cancelled"
                                     : "exited");
    }
}

static void rotate(void)
{
    model.stale_token = model.workspace->token;
    workspace_rotate(model.workspace, &model.stale_token, 1);
}

static void check_lookup(const struct entry *entry)
{
    const bool kept =
        entry->phase < STUCK ||
        (entry->phase != REFUSED && model.finished - entry->finished_as < JOBS_FINISHED_KEPT);
    struct result failure = {0};
    const struct job *const job = job_find(entry->id.text, &failure);
    assert_int_equal(job != NULL, kept);
    if (job != NULL) {
        struct secret guess = entry->id;
        assert_int_equal(job->work->settled, entry->phase >= STUCK);
        guess.text[strlen(guess.text) - 1] ^= 1;
        assert_null(job_find(guess.text, &failure));
    }
    assert_string_equal(json_string_value(json_object_get(failure.fields, "status")),
                        kept ? "not_found" : "expired");
    result_free(&failure);
}

static void check_totals(void)
{
    size_t unsettled = 0;
    for (size_t index = 0; index < model.used; index++) {
        unsettled += model.holders[index]->phase < STUCK;
    }
    for (const struct job *job = job_first_running(); job != NULL; job = TAILQ_NEXT(job, link)) {
        unsettled--;
    }
    assert_int_equal(unsettled, 0);
    assert_int_equal(work_slots_used(), model.used);
    assert_int_equal(model.workspace->live_work, model.used);
}

static void hold(struct work *work)
{
    (void)work;
}

static void slots_and_jobs_follow_the_reference(void **state)
{
    (void)state;
    core_rig_open();
    core_rig.layer.admit = hold;
    settings()->max_work_slots = SLOTS;
    model.workspace = workspace_obtain(&(struct root){"/project", {1, 1, 0}}, "/project");
    rotate();
    for (size_t step = 0; step < STEPS || model.used > 0; step++) {
        if (step < STEPS && (model.used == 0 || one_in(4))) {
            start();
        } else if (one_in(20)) {
            rotate();
        } else {
            struct entry **const holder = &model.holders[dice_below(&model.dice, model.used)];
            advance(*holder);
            if ((*holder)->phase > STUCK) {
                *holder = model.holders[--model.used];
            }
        }
        check_totals();
        const size_t age = dice_below(&model.dice, size_min(model.count, RECENT));
        check_lookup(&model.entries[model.count - 1 - age]);
    }
    assert_true(TAILQ_EMPTY(&core_rig.executions) && work_first_live() == NULL);
    for (size_t phase = 0; phase < PHASE_COUNT; phase++) {
        assert_true(model.seen[phase] > 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(slots_and_jobs_follow_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
