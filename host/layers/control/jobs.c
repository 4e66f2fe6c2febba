#include "host/layers/control/jobs.h"

#include "host/base/json/value.h"
#include "host/core/work/job.h"
#include "host/core/work/job_list.h"
#include "runtime/base/text.h"

#include <string.h>

/* A caller that is further behind skips ahead, so a job that floods costs no more than this. */
enum { OUTPUT_BYTES_MAX = 32 * 1024 };

/* Gives NULL, and leaves the reply that says so. */
static struct job *find(const json_t *entry, json_t **reply)
{
    struct result failure = {0};
    struct job *const job = job_find(value_member(entry, "job_id", ""), &failure);
    result_free(&failure);
    if (job == NULL && reply != NULL) {
        *reply = json_pack("{s:s}", "error", "this server no longer has that job");
    }
    return job;
}

json_t *control_list_jobs(void)
{
    json_t *const list = job_list(JOB_LIST_ARGV_BYTES);
    for (size_t index = 0; index < json_array_size(list); index++) {
        json_t *const entry = json_array_get(list, index);
        const struct job *const job = find(entry, NULL);
        const bool runs = job != NULL && !job->work->settled && job->work->execution != NULL;
        const struct task_usage usage = runs          ? execution_usage(job->work->execution)
                                        : job != NULL ? job->work->ending.usage
                                                      : (struct task_usage){0};
        if (usage.measured != 0) {
            json_object_update_new(entry, json_pack("{s:I,s:I}", "cpu_ms", (json_int_t)usage.cpu_ms,
                                                    runs ? "memory_bytes" : "peak_memory_bytes",
                                                    (json_int_t)usage.peak_memory_bytes));
        }
    }
    return list;
}

/* Returns whether there was anything after `offset`. */
static bool add_stream(json_t *reply, const char *name, const struct capture *capture, bool open,
                       json_int_t offset)
{
    const uint64_t end = capture_end(capture, open);
    const uint64_t from = offset > 0 && (uint64_t)offset <= end ? (uint64_t)offset : 0;
    const uint64_t latest = capture_latest(capture, OUTPUT_BYTES_MAX);
    struct buffer data = {0};
    struct buffer text = {0};
    const uint64_t start =
        capture_read(capture, from > latest ? from : latest, end, OUTPUT_BYTES_MAX, &data);
    text_append_escaped(&text, buffer_bytes(&data), TEXT_ESCAPE_BINARY);
    json_object_set_new(reply, name,
                        json_pack("{s:s,s:I,s:I}", "text", buffer_text(&text), "skipped",
                                  (json_int_t)(start - from), "next",
                                  (json_int_t)(start + data.length)));
    buffer_free(&text);
    buffer_free(&data);
    return end > from;
}

json_t *control_answer_output(const json_t *request)
{
    static const char *const names[STREAM_COUNT] = {"stdout", "stderr"};
    json_t *reply = NULL;
    const struct job *const job = find(request, &reply);
    if (job == NULL) {
        return reply;
    }
    const bool open = !job->work->settled;
    bool has_news = false;
    reply = json_object();
    for (enum stream stream = STREAM_OUTPUT; stream < STREAM_COUNT; stream++) {
        has_news |= add_stream(reply, names[stream], &job->work->captures[stream], open,
                               json_integer_value(json_object_get(request, names[stream])));
    }
    json_object_update_new(
        reply, json_pack("{s:b,s:b}", "ended", !open && !has_news, "unchanged", open && !has_news));
    return reply;
}

/* A model would otherwise start it again. */
static void say_who_stopped(const struct attachment *attachment, struct result *result)
{
    (void)attachment;
    result_note(result, "the user stopped this from the console; ask before you start it again");
}

json_t *control_answer_stop(const json_t *request)
{
    const char *const root = value_member(request, "root", NULL);
    json_t *reply = NULL;
    const struct job *const job = root == NULL ? find(request, &reply) : NULL;
    json_int_t count = 0;
    for (struct work *work = work_first_live(); work != NULL; work = TAILQ_NEXT(work, link)) {
        const bool is_meant = job != NULL ? work == job->work
                                          : root != NULL && work->options.kind == TASK_COMMAND &&
                                                strcmp(work->root, root) == 0;
        if (is_meant && !work->settled && !work->cancelled) {
            struct attachment *const note = memory_zeroed(sizeof *note);
            note->describe = say_who_stopped;
            work_attach(work, note);
            work_cancel(work);
            count++;
        }
    }
    return reply != NULL ? reply : json_pack("{s:I}", "stopped", count);
}
