#include "host/core/work/work.h"

#include "host/base/config/settings.h"
#include "host/core/work/layer.h"
#include "host/core/work/stale_token.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct {
    TAILQ_HEAD(, work) live;
    unsigned slots_used;
    bool stopping;
    void (*idle)(void);
} all = {.live = TAILQ_HEAD_INITIALIZER(all.live)};

uint64_t work_next_serial(void)
{
    static uint64_t last;
    return ++last;
}

struct work *work_create(const char *tool)
{
    struct work *const work = memory_zeroed(sizeof *work);
    work->tool = tool;
    work->serial = work_next_serial();
    work->origin = *origin_current();
    strings_extend(&work->environment, &settings()->environment);
    return work;
}

static void work_free(struct work *work)
{
    while (work->attachments != NULL) {
        struct attachment *const attachment = work->attachments;
        work->attachments = attachment->next;
        if (attachment->release != NULL) {
            attachment->release(attachment);
        } else {
            free(attachment);
        }
    }
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        capture_free(&work->captures[stream]);
    }
    strings_free(&work->arguments);
    strings_free(&work->edited_paths);
    strings_free(&work->environment);
    buffer_free(&work->input);
    json_decref(work->masked_arguments);
    free(work->label);
    free(work->cwd);
    free(work->root);
    free(work->message);
    free(work);
}

void work_release(struct work *work)
{
    work->observer = NULL;
    if (work->workspace == NULL && !work->settling) {
        work_free(work);
    }
}

/* The owner hears first, so that no answer waits for a layer. The work may be freed by the end. */
static void settle(struct work *work)
{
    work->settled = work->settling = true;
    work->observer->on_settled(work->observer);
    for (const struct layer *const *layer = layers_in_use(); *layer != NULL; layer++) {
        if ((*layer)->settle != NULL) {
            (*layer)->settle(work);
        }
    }
    work->settling = false;
    if (work->observer == NULL) {
        work_release(work);
    }
}

static void notice_idle(void)
{
    void (*const idle)(void) = all.idle;
    if (idle != NULL && TAILQ_EMPTY(&all.live)) {
        all.idle = NULL;
        idle();
    }
}

/* The one place where work ends: its slot is free before anyone hears of it. */
static void conclude(struct work *work, enum work_state state)
{
    work->state = state;
    work->execution = NULL;
    for (struct attachment *each = work->attachments; each != NULL; each = each->next) {
        if (each->on_gone != NULL) {
            each->on_gone(each);
        }
    }
    if (work->workspace != NULL) {
        TAILQ_REMOVE(&all.live, work, link);
        all.slots_used -= work->purpose == WORK_FOR_CLIENT;
        work->workspace->live_work--;
        work->workspace = NULL;
    }
    if (!work->settled) {
        settle(work);
    } else if (work->observer == NULL) {
        work_free(work);
    }
    notice_idle();
}

void work_refuse(struct work *work, const char *status, const char *format, ...)
{
    struct buffer message = {0};
    BUFFER_FORMAT_ARGUMENTS(&message, format);
    work->refusal = status;
    work->message = message.data;
    conclude(work, WORK_REFUSED);
}

static struct work *work_of(struct execution_observer *observer)
{
    return CONTAINER_OF(observer, struct work, execution_observer);
}

static void on_started(struct execution_observer *observer)
{
    const struct work *const work = work_of(observer);
    if (!work->settled) {
        work->observer->on_started(work->observer);
    }
}

static void on_output(struct execution_observer *observer, enum stream stream, struct bytes data)
{
    struct work *const work = work_of(observer);
    if (work->settled) {
        return;
    }
    capture_append(&work->captures[stream], data);
    for (struct attachment *each = work->attachments; each != NULL; each = each->next) {
        if (each->on_output != NULL) {
            each->on_output(each, stream, data);
        }
    }
    if (work->observer->on_output != NULL) {
        work->observer->on_output(work->observer, stream, data);
    }
}

void work_examined(struct work *work)
{
    while (work->next_examiner != NULL) {
        struct attachment *const attachment = work->next_examiner;
        work->next_examiner = attachment->next;
        if (attachment->examine != NULL) {
            attachment->examine(attachment);
            return;
        }
    }
    conclude(work, WORK_ENDED);
}

static void on_gone(struct execution_observer *observer, const struct ending *ending)
{
    struct work *const work = work_of(observer);
    work->ending = *ending;
    work->execution = NULL;
    work->next_examiner = work->settled ? NULL : work->attachments;
    work_examined(work);
}

static void on_stuck(struct execution_observer *observer, const struct ending *ending)
{
    struct work *const work = work_of(observer);
    if (!work->settled) {
        work->ending = *ending;
        work->state = WORK_STUCK;
        settle(work);
    }
}

static void launch(struct work *work)
{
    const struct task task = {
        .options = work->options,
        .root = work->workspace->root,
        .cwd = work->cwd != NULL ? work->cwd : ".",
        .arguments = work->arguments.items,
        .environment = work->environment.items,
        .route = work->route,
        .streams = work->streams,
        .cgroup = work->cgroup,
    };
    work->execution_observer = (struct execution_observer){
        .on_started = work->observer->on_started != NULL ? on_started : NULL,
        .on_output = on_output,
        .on_gone = on_gone,
        .on_stuck = on_stuck,
    };
    work->state = WORK_RUNNING;
    work->execution = execution_start(&task, buffer_bytes(&work->input), &work->execution_observer);
    const int error = errno;
    buffer_free(&work->input);
    if (work->execution == NULL) {
        work_refuse(work, "execution_failed",
                    "the server cannot start a process: %s; let other work end and try again",
                    strerror(error));
    }
}

void work_continue(struct work *work)
{
    if (work->cancelled) {
        work->ending = (struct ending){.kind = ENDING_CANCELLED};
        conclude(work, WORK_ENDED);
        return;
    }
    while (layers_in_use()[work->next_layer] != NULL) {
        const struct layer *const layer = layers_in_use()[work->next_layer++];
        if (layer->admit != NULL) {
            layer->admit(work);
            return;
        }
    }
    launch(work);
}

static void make_relative(char **path, const struct workspace *workspace)
{
    char *const given = *path;
    *path = memory_copy_text(workspace_relative(workspace, given));
    free(given);
}

void work_start_in(struct work *work, struct workspace *workspace, struct work_observer *observer)
{
    work->observer = observer;
    work->root = memory_copy_text(workspace->root.path);
    work->input_bytes = work->input.length;
    if (all.stopping) {
        work_refuse(work, "execution_failed",
                    "the server is shutting down; connect again once it is back");
        return;
    }
    if (work->purpose == WORK_FOR_CLIENT && all.slots_used >= settings()->max_work_slots) {
        work_refuse(work, "execution_busy",
                    "all %u work slots are in use, and nothing is queued; wait for a job to end, "
                    "or end one with cancel_process, and then try again",
                    settings()->max_work_slots);
        return;
    }
    if (work->options.kind == TASK_FILE) {
        make_relative(&work->arguments.items[0], workspace);
    } else if (work->cwd != NULL && path_beneath(work->root, work->cwd) == NULL) {
        /* A link to the root, by which the client may know it, is absent in a sandbox. */
        make_relative(&work->cwd, workspace);
    }
    work->state = WORK_ADMITTING;
    work->workspace = workspace;
    workspace->live_work++;
    all.slots_used += work->purpose == WORK_FOR_CLIENT;
    TAILQ_INSERT_TAIL(&all.live, work, link);
    work_continue(work);
}

void work_start(struct work *work, const char *token, struct work_observer *observer)
{
    struct workspace *const workspace = workspace_of_token(token);
    if (workspace != NULL) {
        work_start_in(work, workspace, observer);
        return;
    }
    work->observer = observer;
    const char *const root = stale_token_root(token);
    work->root = root != NULL ? memory_copy_text(root) : NULL;
    char *const explanation = stale_token_explain(token);
    work_refuse(work, "stale_workspace_token", "%s", explanation);
    free(explanation);
}

void work_cancel(struct work *work)
{
    work->cancelled = work->cancelled || !work->settled;
    if (work->execution != NULL) {
        execution_cancel(work->execution);
    }
}

void work_pause_output(struct work *work, bool paused)
{
    if (work->execution != NULL) {
        execution_pause_output(work->execution, paused);
    }
}

void work_attach(struct work *work, struct attachment *attachment)
{
    attachment->next = work->attachments;
    work->attachments = attachment;
}

bool work_only_reads(const struct work *work)
{
    const enum file_operation operation = work->options.file.operation;
    return work->is_search ||
           (work->options.kind == TASK_FILE && (operation == FILE_READ || operation == FILE_LIST));
}

bool work_was_refused(const struct work *work)
{
    return work->state == WORK_REFUSED || work->ending.kind == ENDING_OUTSIDE_ROOT ||
           work->ending.kind == ENDING_ROOT_REPLACED || work->ending.kind == ENDING_SANDBOX_FAILED;
}

void work_describe(const struct work *work, struct result *result)
{
    for (const struct attachment *each = work->attachments; each != NULL; each = each->next) {
        if (each->describe != NULL) {
            each->describe(each, result);
        }
    }
}

unsigned work_slots_used(void)
{
    return all.slots_used;
}

struct work *work_first_live(void)
{
    return TAILQ_FIRST(&all.live);
}

void work_stop_all(void (*idle)(void))
{
    all.stopping = true;
    all.idle = idle;
    struct work *work = NULL;
    TAILQ_FOREACH (work, &all.live, link) {
        work->cancelled_by_shutdown = !work->cancelled;
        work_cancel(work);
    }
    notice_idle();
}

void work_give_up_all(void)
{
    const struct ending ending = {.kind = ENDING_CLEANUP_INCOMPLETE};
    struct work *work = NULL;
    TAILQ_FOREACH (work, &all.live, link) {
        on_stuck(&work->execution_observer, &ending);
    }
}
