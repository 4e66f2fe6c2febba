#include "host/core/tools/past_job.h"

#include "host/base/config/server_folder.h"
#include "host/base/json/value.h"
#include "host/core/tools/core_tools.h"
#include "host/core/tools/launch.h"
#include "host/core/work/job_list.h"
#include "host/core/work/layer.h"
#include "runtime/base/offload.h"

#include <stdlib.h>
#include <unistd.h>

/* A search reads files on the worker threads that all work shares, so few run at once. */
enum { SEARCHES_MAX = 16, SEARCH_MS = 5000 };

struct search {
    struct offload offload;
    struct pending pending;
    struct call *call; /* NULL once it is answered. */
    struct result failure;
    char *id;
    json_t *record;
    bool is_anothers; /* The job belongs to another server, which still runs. */
};

static unsigned searches;

static void run(struct offload *offload)
{
    struct search *const search = CONTAINER_OF(offload, struct search, offload);
    for (const struct layer *const *layer = layers_in_use(); *layer != NULL; layer++) {
        if (search->record == NULL && (*layer)->find_job != NULL) {
            search->record = (*layer)->find_job(search->id);
        }
    }
    const pid_t pid = (pid_t)json_integer_value(json_object_get(search->record, "pid"));
    search->is_anothers = pid > 0 && pid != getpid() && server_folder_is_held_by(pid);
}

static struct result explain_unfinished(const struct search *search)
{
    return result_error("stale_instance",
                        "this job started at %s, but its outcome is unknown: %s. It may have done "
                        "all, part or none of its work; check its effects before you repeat it",
                        value_member(search->record, "time", "?"),
                        search->is_anothers
                            ? "it belongs to another server, which is still running"
                            : "its server was killed or crashed before it recorded an ending");
}

static struct result explain_ended(const struct search *search)
{
    static const char *const kept[] = {"exit_code", "signal", "duration_ms", "limit_exceeded"};
    json_t *const record = search->record;
    char *const ending = job_list_word_ending(record, value_member(record, "time", "?"));
    struct result result = {0};
    if (value_member_is(search->failure.fields, "status", "expired")) {
        result = result_error("expired",
                              "this job %s, and many others have ended since, so its output is "
                              "gone; start it again only if it is safe to repeat",
                              ending);
    } else if (search->is_anothers) {
        result = result_error("stale_instance",
                              "this job belongs to another server, where it %s; only that server "
                              "has its output",
                              ending);
    } else {
        const bool is_poll = search->call->tool != &tool_cancel_process;
        result = result_make(is_poll ? value_member(record, "status", "?") : "already_terminal");
        result_set(&result, "more", is_poll ? json_false() : NULL);
        result_note(&result, "This job %s. The server has restarted since, so its output is gone.",
                    ending);
    }
    for (size_t index = 0; index < COUNT_OF(kept); index++) {
        json_object_set(result.fields, kept[index], json_object_get(record, kept[index]));
    }
    free(ending);
    return result;
}

static void finish(struct search *search, bool has_record)
{
    struct result result = search->failure;
    if (has_record && json_object_get(search->record, "status") != NULL) {
        result = explain_ended(search);
        result_free(&search->failure);
    } else if (has_record && !value_member_is(result.fields, "status", "expired")) {
        result = explain_unfinished(search);
        result_free(&search->failure);
    }
    struct call *const call = search->call;
    search->call = NULL;
    call_finish(call, result);
}

static void on_done(struct offload *offload, bool timed_out)
{
    struct search *const search = CONTAINER_OF(offload, struct search, offload);
    if (search->call != NULL) {
        finish(search, !timed_out && search->record != NULL);
    }
}

static void release(struct offload *offload)
{
    struct search *const search = CONTAINER_OF(offload, struct search, offload);
    searches--;
    json_decref(search->record);
    free(search->id);
    free(search);
}

static void cancel(struct pending *pending)
{
    finish(CONTAINER_OF(pending, struct search, pending), false);
}

void past_job_answer(struct call *call, struct result failure)
{
    if (value_member_is(failure.fields, "status", "not_found") || searches >= SEARCHES_MAX) {
        call_finish(call, failure);
        return;
    }
    struct search *const search = memory_allocate(sizeof *search);
    *search = (struct search){
        .offload = {.run = run, .done = on_done, .release = release},
        .pending = {cancel},
        .call = call,
        .failure = failure,
        .id = memory_copy_text(call_text(call, &parameter_job_id)),
    };
    searches++;
    call_defer(call, &search->pending);
    offload_perform(&search->offload, SEARCH_MS);
}
