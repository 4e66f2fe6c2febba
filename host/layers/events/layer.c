/* Turns work into events. */
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/core/work/ending.h"
#include "host/layers/events/events.h"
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

static json_t *describe(const struct work *work)
{
    json_t *const fields = json_pack("{s:s}", "tool", work->tool);
    if (work->options.kind == TASK_FILE) {
        json_object_set_new(fields, "path", redact_text(work->arguments.items[0]));
    } else {
        json_object_set_new(fields, "argv", events_arguments(&work->arguments));
    }
    if (work->cwd != NULL) {
        json_object_set_new(fields, "cwd", redact_text(work->cwd));
    }
    json_object_set_new(fields, "sandboxed", json_boolean(work->sandboxed));
    return fields;
}

/* Work for a host tool is recorded by the relay, as its caller spelled it. */
static bool is_recorded(const struct work *work)
{
    return settings()->event_log && work->purpose == WORK_FOR_CLIENT && work->arguments.count > 0;
}

/* A job can outlast a server that is killed, so its start has a line of its own. */
static void admit(struct work *work)
{
    if (is_recorded(work) && work->is_job) {
        events_record("job_started", work->root, describe(work));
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
    /* A message can quote the command, and does so without regard to what is secret in it. */
    const char *const message = value_member(result.fields, "message", NULL);
    if (message != NULL) {
        json_object_set_new(fields, "reason", redact_text(message));
    }
    result_free(&result);
    events_record(event, work->root, fields);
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
    if (refusal != NULL || (changes && answer.status == FILE_OK)) {
        json_t *const fields = describe(work);
        json_object_set_new(fields, "status", json_string(refusal != NULL ? refusal : "ok"));
        if (refusal == NULL) {
            json_object_set_new(fields, "size", json_integer((json_int_t)answer.file_size));
        }
        events_record(refusal != NULL ? "refusal" : "file_change", work->root, fields);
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
        events_record("network_denied", work->root, fields);
    }
    if (work_was_refused(work)) {
        record_ending("refusal", work);
    } else if (work->options.kind == TASK_FILE) {
        record_file(work);
    } else {
        record_ending("execution", work);
    }
}

const struct layer events_layer = {
    .open = open_layer,
    .admit = admit,
    .settle = settle,
    .close = events_flush,
};
