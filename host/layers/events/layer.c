/* Turns work into events. */
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/core/work/ending.h"
#include "host/core/work/job_list.h"
#include "host/layers/events/earlier_jobs.h"
#include "host/layers/events/events.h"
#include "host/layers/events/journal.h"
#include "host/layers/events/redact.h"
#include "runtime/files/helper.h"

#include <stdlib.h>

static void open_layer(void)
{
    const json_t *const passed = json_object_get(settings()->document.root, "pass_environment");
    for (size_t index = 0; index < json_array_size(passed); index++) {
        const char *const value = getenv(json_string_value(json_array_get(passed, index)));
        if (value != NULL) {
            redact_add_secret(value);
        }
    }
}

static void serve(void)
{
    if (settings()->event_log) {
        earlier_jobs_open();
    }
}

json_t *events_sender(const struct work *work)
{
    json_t *const fields = json_object();
    if (work->is_job) {
        json_object_set_new(fields, "job_id", json_string(work->job_id.text));
    }
    if (work->label != NULL) {
        json_object_set_new(fields, "label", redact_text(work->label));
    }
    origin_describe(&work->origin, fields);
    return fields;
}

void events_record_work(const char *event, const struct work *work, json_t *fields)
{
    json_object_update_new(fields, events_sender(work));
    events_record(event, work->root, fields);
}

static json_t *describe(const struct work *work)
{
    json_t *const fields = json_pack("{s:s}", "tool", work->tool);
    if (work->options.kind == TASK_FILE) {
        json_object_set_new(fields, "path", redact_text(work->arguments.items[0]));
    } else {
        json_object_set_new(fields, "argv",
                            work->masked_arguments != NULL ? json_incref(work->masked_arguments)
                                                           : events_arguments(&work->arguments));
    }
    if (work->options.kind != TASK_FILE && work->input_bytes > 0) {
        json_object_set_new(fields, "stdin_bytes", json_integer((json_int_t)work->input_bytes));
    }
    if (work->cwd != NULL) {
        json_object_set_new(fields, "cwd", redact_text(work->cwd));
    }
    json_object_set_new(fields, "sandboxed", json_boolean(work->sandboxed));
    return fields;
}

/* Work for a host tool is recorded by the relay, as its caller spelled it. A search is, like a
 * read, recorded only if it is refused. */
static bool is_recorded(const struct work *work)
{
    return settings()->event_log && work->purpose == WORK_FOR_CLIENT && work->arguments.count > 0 &&
           (!work->is_search || work_was_refused(work));
}

/* A server that is killed records no ending, so a command's start has a line of its own. */
static void admit(struct work *work)
{
    const bool is_logged = is_recorded(work) && work->options.kind != TASK_FILE;
    if (is_logged || work->is_job) {
        work->masked_arguments = events_arguments(&work->arguments);
    }
    if (is_logged) {
        events_record_work(work->is_job ? "job_started" : "run_started", work, describe(work));
        events_hurry();
    }
    work_continue(work);
}

static void record_ending(const char *event, const struct work *work)
{
    static const char *const kept[] = {"status", "exit_code", "signal", "duration_ms",
                                       "limit_exceeded"};
    json_t *const fields = describe(work);
    struct result result = ending_result(work);
    for (size_t index = 0; index < COUNT_OF(kept); index++) {
        json_t *const value = json_object_get(result.fields, kept[index]);
        if (value != NULL) {
            json_object_set(fields, kept[index], value);
        }
    }
    if (value_member_is(fields, "status", "cancelled")) {
        json_object_set_new(fields, "cause",
                            json_string(work->cancelled_by_shutdown ? "shutdown" : "cancel"));
    }
    /* A message can quote the command, and does so without regard to what is secret in it. */
    const char *const message = value_member(result.fields, "message", NULL);
    if (message != NULL) {
        json_object_set_new(fields, "reason", redact_text(message));
    }
    result_free(&result);
    events_record_work(event, work, fields);
}

static void record_change(const struct work *work, const char *path, uint64_t size)
{
    json_t *const fields = describe(work);
    json_object_set_new(fields, "path", redact_text(path));
    json_object_set_new(fields, "status", json_string("ok"));
    json_object_set_new(fields, "size", json_integer((json_int_t)size));
    events_record_work("file_change", work, fields);
}

static void record_file(const struct work *work)
{
    static const char *const refusals[FILE_STATUS_COUNT] = {
        [FILE_PATH_REFUSED] = "path_refused",
        [FILE_AGAINST_RULES] = "path_refused",
        [FILE_ACCESS_DENIED] = "access_denied",
        [FILE_TOO_LARGE] = "file_too_large",
    };
    const enum file_operation operation = work->options.file.operation;
    const bool changes = operation == FILE_WRITE || operation == FILE_EDIT;
    struct file_answer answer;
    struct bytes content;
    if (!file_answer_parse(buffer_bytes(&work->captures[STREAM_OUTPUT].head), &answer, &content)) {
        /* The helper was ended early, and may have got as far as the change. */
        if (changes) {
            record_ending("file_change", work);
        }
        return;
    }
    const char *const refusal = refusals[answer.status];
    const struct strings *const paths = &work->edited_paths;
    struct edit_outcome outcome;
    for (size_t index = 0; index < paths->count && file_outcome_next(&content, &outcome); index++) {
        if (outcome.is_written) {
            record_change(work, paths->items[index], outcome.size);
        }
    }
    if (refusal != NULL) {
        json_t *const fields = describe(work);
        if (answer.edit < paths->count) {
            json_object_set_new(fields, "path", redact_text(paths->items[answer.edit]));
        }
        json_object_set_new(fields, "status", json_string(refusal));
        events_record_work("refusal", work, fields);
    } else if (changes && answer.status == FILE_OK && paths->count == 0) {
        record_change(work, work->arguments.items[0], answer.file_size);
    }
}

static void settle(const struct work *work)
{
    if (!is_recorded(work)) {
        return;
    }
    const struct strings *const denied = work->denied_targets;
    for (size_t index = 0; denied != NULL && index < denied->count; index++) {
        json_t *const fields = describe(work);
        json_object_set_new(fields, "target", value_of_text(denied->items[index]));
        /* There can be many of these lines, and the execution's own has all of the command. */
        bool cut = false;
        json_object_set_new(
            fields, "argv",
            job_list_shorten(json_object_get(fields, "argv"), JOB_LIST_ARGV_BYTES, &cut));
        events_record_work("network_denied", work, fields);
    }
    if (work_was_refused(work)) {
        record_ending("refusal", work);
    } else if (work->options.kind == TASK_FILE) {
        record_file(work);
    } else {
        record_ending("execution", work);
    }
    /* The next server tells a client of this ending. */
    if (work->is_job) {
        events_hurry();
    }
}

static void observe(const char *event, const char *root, json_t *fields)
{
    events_record(event, root, json_incref(fields));
}

const struct layer events_layer = {
    .open = open_layer,
    .serve = serve,
    .started = job_list_load_earlier,
    .admit = admit,
    .settle = settle,
    .observe = observe,
    .find_job = journal_find_job,
    .close = events_flush,
};
