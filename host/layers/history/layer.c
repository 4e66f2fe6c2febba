#include "host/layers/history/history.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/layers/events/events.h"
#include "host/layers/history/history_tools.h"
#include "host/layers/history/project.h"
#include "host/layers/history/recorder.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum {
    /* How long work waits for the checkpoint before it. Clients often give up after a minute. */
    BEFORE_MS = 45 * 1000,
    /* How long an answer waits for the checkpoint after its work. That is usually enough, so that
     * what the user does on seeing the answer is not taken for the work's. */
    AFTER_MS = 250,
    REVIEW_MS = 50,
    /* A job that ends by itself this soon counts as a call: nobody has typed meanwhile. */
    BRIEF_JOB_MS = 1000,
};

enum phase { PHASE_BEFORE, PHASE_RUNNING, PHASE_AFTER, PHASE_DONE };

struct recorded_work {
    struct attachment attachment;
    TAILQ_ENTRY(recorded_work) link; /* Until PHASE_DONE. */
    struct work *work;
    int64_t id;
    enum phase phase;
    uint64_t question; /* While it waits: the number of the message that must be answered. */
    uint64_t deadline_ms;
    char *problem; /* Why undo does not cover it, or NULL. */
    struct buffer lost;
};

static struct {
    char *root; /* NULL while the layer is off. */
    TAILQ_HEAD(, recorded_work) live;
    int64_t last_id;
    uint64_t asked;
    uint64_t answered;
    uint64_t overdue; /* Nothing waits while this message is unanswered. */
    uint64_t policy_hash;
    bool has_warned;
    uv_timer_t review;
} history = {.live = TAILQ_HEAD_INITIALIZER(history.live)};

static const char too_slow[] = "the checkpoint before it has not finished";

static void set_problem(struct recorded_work *recorded, const char *problem)
{
    if (recorded->problem == NULL && problem != NULL) {
        recorded->problem = memory_copy_text(problem);
    }
}

static bool is_waiting(const struct recorded_work *recorded)
{
    return recorded->phase == PHASE_BEFORE || recorded->phase == PHASE_AFTER;
}

/* Ends a wait. The work may be gone afterwards. */
static void proceed(struct recorded_work *recorded)
{
    if (recorded->phase == PHASE_BEFORE) {
        recorded->phase = PHASE_RUNNING;
        work_continue(recorded->work);
    } else {
        recorded->phase = PHASE_DONE;
        TAILQ_REMOVE(&history.live, recorded, link);
        work_examined(recorded->work);
    }
}

/* Letting one work go on can add or end others, so each search starts from the top. */
static struct recorded_work *first_waiting(bool (*is_due)(const struct recorded_work *recorded))
{
    struct recorded_work *recorded = NULL;
    TAILQ_FOREACH (recorded, &history.live, link) {
        if (is_waiting(recorded) && (is_due == NULL || is_due(recorded))) {
            break;
        }
    }
    return recorded;
}

static bool is_answered(const struct recorded_work *recorded)
{
    return recorded->question <= history.answered;
}

static bool gives_up(const struct recorded_work *recorded)
{
    return io_now_ms() >= recorded->deadline_ms ||
           (recorded->phase == PHASE_BEFORE && recorded->work->cancelled);
}

static void review(uv_timer_t *timer)
{
    for (struct recorded_work *recorded = NULL; (recorded = first_waiting(gives_up)) != NULL;) {
        if (recorded->phase == PHASE_BEFORE && !recorded->work->cancelled) {
            set_problem(recorded, too_slow);
            history.overdue = recorded->question;
        }
        proceed(recorded);
    }
    if (first_waiting(NULL) == NULL) {
        uv_timer_stop(timer);
    }
}

static void on_answer(const json_t *answer)
{
    const char *const problem = value_member(answer, "problem", NULL);
    const json_t *const lost = json_object_get(answer, "lost");
    if (problem != NULL && !history.has_warned) {
        log_warning("changes are not recorded for undo: %s", problem);
    }
    history.has_warned = problem != NULL;
    history.answered++;
    struct recorded_work *const recorded = first_waiting(is_answered);
    if (recorded != NULL) {
        set_problem(recorded, problem);
        for (size_t index = 0; recorded->phase == PHASE_AFTER && index < json_array_size(lost);
             index++) {
            buffer_printf(&recorded->lost, "%s%s", index > 0 ? ", " : "",
                          json_string_value(json_array_get(lost, index)));
        }
        proceed(recorded);
    }
}

static void on_lost(void)
{
    history.answered = history.asked;
    for (struct recorded_work *recorded = NULL; (recorded = first_waiting(is_answered)) != NULL;) {
        set_problem(recorded, "sonbal-recorder ended unexpectedly; the next call starts another");
        proceed(recorded);
    }
}

static json_t *describe_work(const struct recorded_work *recorded)
{
    const struct work *const work = recorded->work;
    json_t *const fields = json_pack("{s:I,s:s,s:b}", "id", (json_int_t)recorded->id, "source",
                                     work->tool, "job", work->is_job);
    if (work->options.kind != TASK_FILE) {
        json_object_set_new(fields, "argv", events_arguments(&work->arguments));
    } else if (work->edited_paths.count > 0) {
        json_object_set_new(fields, "paths", project_encode_all(&work->edited_paths));
    } else {
        json_object_set_new(fields, "paths",
                            json_pack("[o]", project_encode(work->arguments.items[0])));
    }
    return fields;
}

static uint64_t ask(json_t *message)
{
    json_object_set_new(message, "look", json_true());
    recorder_send(message);
    return ++history.asked;
}

/* Returns false and sets errno. A recorder that replaces a lost one is told what still runs. */
static bool start_recorder(void)
{
    static const struct recorder_observer observer = {on_answer, on_lost};
    if (!recorder_start(&observer, project_describe(history.root))) {
        return false;
    }
    const struct recorded_work *recorded = NULL;
    TAILQ_FOREACH (recorded, &history.live, link) {
        recorder_send(json_pack("{s:o}", "begin", describe_work(recorded)));
    }
    return true;
}

static uint64_t hash_texts(uint64_t hash, const struct strings *texts)
{
    for (size_t index = 0; index < texts->count; index++) {
        hash = text_hash(text_hash(hash, "\n"), texts->items[index]);
    }
    return hash;
}

static uint64_t hash_policy(const struct policy *policy)
{
    uint64_t hash = hash_texts(TEXT_HASH_START, &policy->shown_secrets);
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability != CAPABILITY_NETWORK && !rule->allow) {
            hash = text_hash(text_hash(hash, capability_names[rule->capability]), rule->match);
            hash = hash_texts(hash, &rule->exceptions);
        }
    }
    return hash;
}

static void serve(void)
{
    if (workspace_locked() == NULL) {
        return;
    }
    const char *const root = workspace_locked()->root.path;
    tools_add(history_tools);
    if (settings()->history.enabled) {
        history.root = memory_copy_text(root);
        history.policy_hash = hash_policy(sandbox_inspect(root).policy);
        uv_timer_init(uv_default_loop(), &history.review);
        if (start_recorder()) {
            ask(json_object());
        }
    }
}

/* Sends the message, and lets the work go on once it is answered, or at once if nothing is asked.
 */
static void tell_and_wait(struct recorded_work *recorded, json_t *message, uint64_t wait_ms)
{
    if (json_object_get(message, "project") == NULL && recorder_is_quiet()) {
        recorder_send(message);
        proceed(recorded);
        return;
    }
    const bool is_behind = history.answered < history.overdue;
    recorded->deadline_ms = io_now_ms() + (is_behind ? 0 : wait_ms);
    if (recorded->phase == PHASE_BEFORE) {
        json_object_set_new(message, "deadline_ms",
                            json_integer((json_int_t)recorded->deadline_ms));
    }
    recorded->question = ask(message);
    if (is_behind) {
        set_problem(recorded, too_slow);
        proceed(recorded);
    } else if (!uv_is_active((uv_handle_t *)&history.review)) {
        uv_timer_start(&history.review, review, REVIEW_MS, REVIEW_MS);
    }
}

static json_t *describe_end(const struct recorded_work *recorded)
{
    const struct work *const work = recorded->work;
    const bool is_brief = !work->cancelled && work->ending.duration_ms < BRIEF_JOB_MS;
    return json_pack("{s:I,s:b}", "end", (json_int_t)recorded->id, "brief", is_brief);
}

static void examine(struct attachment *attachment)
{
    struct recorded_work *const recorded =
        CONTAINER_OF(attachment, struct recorded_work, attachment);
    if (recorded->phase == PHASE_DONE) {
        work_examined(recorded->work);
    } else if (recorded->work->cancelled_by_shutdown && recorded->work->edited_paths.count > 1) {
        /* The edits may still be under way, so the recorder finds their end by itself. */
        recorded->phase = PHASE_AFTER;
        proceed(recorded);
    } else if (recorder_is_running() || start_recorder()) {
        recorded->phase = PHASE_AFTER;
        tell_and_wait(recorded, describe_end(recorded), AFTER_MS);
    } else {
        recorded->phase = PHASE_AFTER;
        set_problem(recorded, "sonbal-recorder ended, and cannot be started again");
        proceed(recorded);
    }
}

/* Work that was refused, or cancelled before it ran, is not examined. */
static void on_gone(struct attachment *attachment)
{
    struct recorded_work *const recorded =
        CONTAINER_OF(attachment, struct recorded_work, attachment);
    if (recorded->phase != PHASE_DONE) {
        recorded->phase = PHASE_DONE;
        TAILQ_REMOVE(&history.live, recorded, link);
        if (recorder_is_running()) {
            recorder_send(describe_end(recorded));
        }
    }
}

static void describe(const struct attachment *attachment, struct result *result)
{
    const struct recorded_work *const recorded =
        CONTAINER_OF(attachment, struct recorded_work, attachment);
    if (recorded->problem != NULL && !work_was_refused(recorded->work)) {
        result_note(result, "This call is not covered by undo: %s.", recorded->problem);
    }
    if (recorded->lost.length > 0) {
        result_note(result, "These are not covered by undo: %s.", recorded->lost.data);
    }
}

static void release(struct attachment *attachment)
{
    struct recorded_work *const recorded =
        CONTAINER_OF(attachment, struct recorded_work, attachment);
    free(recorded->problem);
    buffer_free(&recorded->lost);
    free(recorded);
}

static void admit(struct work *work)
{
    if (history.root != NULL && work->is_own_helper) {
        history_tools_complete(work);
    }
    if (history.root == NULL || !sandbox_covers(work) || work_only_reads(work)) {
        work_continue(work);
        return;
    }
    struct recorded_work *const recorded = memory_allocate(sizeof *recorded);
    *recorded = (struct recorded_work){
        .attachment = {.describe = describe,
                       .examine = examine,
                       .on_gone = on_gone,
                       .release = release},
        .work = work,
        .id = ++history.last_id,
    };
    work_attach(work, &recorded->attachment);
    if (!recorder_is_running() && !start_recorder()) {
        recorded->problem = text_format("cannot start sonbal-recorder: %s", strerror(errno));
        recorded->phase = PHASE_DONE;
        work_continue(work);
        return;
    }
    json_t *const message = json_pack("{s:o}", "begin", describe_work(recorded));
    const uint64_t policy_hash = hash_policy(sandbox_policy(work));
    if (policy_hash != history.policy_hash) {
        history.policy_hash = policy_hash;
        json_object_set_new(message, "project", project_describe(history.root));
    }
    TAILQ_INSERT_TAIL(&history.live, recorded, link);
    tell_and_wait(recorded, message, BEFORE_MS);
}

const struct layer history_layer = {.serve = serve, .admit = admit, .close = recorder_stop};
