#include "host/layers/project/tools/ripgrep.h"

#include "host/base/json/value.h"
#include "host/core/work/ending.h"
#include "runtime/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HITS_MAX = 20000, COMPLAINT_BYTES = 4096, SHOWN_COMPLAINT_BYTES = 500, EXIT_TROUBLE = 2 };

const struct parameter parameter_context = {
    .name = "context",
    .description = "Lines to show around each match.",
    .type = PARAMETER_INTEGER,
    .maximum = 100,
};

static void drop_last(struct ripgrep *ripgrep)
{
    struct hit *const hit = &ripgrep->hits[--ripgrep->count];
    ripgrep->match_count -= !hit->is_context;
    free(hit->path);
    buffer_free(&hit->text);
}

static void stop(struct ripgrep *ripgrep)
{
    ripgrep->is_stopped = true;
    work_cancel(ripgrep->work);
}

/* Drops the lines of context that led up to a match which is not kept. */
static void drop_stray_context(struct ripgrep *ripgrep)
{
    const struct hit *match = ripgrep->hits + ripgrep->count - 1;
    while (match > ripgrep->hits && match->is_context) {
        match--;
    }
    for (const struct hit *last = ripgrep->hits + ripgrep->count - 1;
         last > match &&
         (last->line > match->line + ripgrep->context || strcmp(last->path, match->path) != 0);
         last--) {
        drop_last(ripgrep);
    }
}

static void on_record(struct ripgrep_output *output, const struct ripgrep_record *record)
{
    struct ripgrep *const ripgrep = CONTAINER_OF(output, struct ripgrep, output);
    uint64_t line = record->line;
    const enum hit_verdict verdict =
        ripgrep->is_stopped ? HIT_SKIP : ripgrep->judge(ripgrep, record->path, &line);
    if (verdict == HIT_STOP) {
        stop(ripgrep);
    }
    if (verdict != HIT_KEEP) {
        return;
    }
    if (record->kind == RECORD_BINARY) {
        /* ripgrep may have printed matches before it came to the file's first NUL. */
        ripgrep->skipped_binary = true;
        while (ripgrep->count > 0 &&
               strcmp(ripgrep->hits[ripgrep->count - 1].path, record->path) == 0) {
            drop_last(ripgrep);
        }
        return;
    }
    const bool is_context = record->kind == RECORD_CONTEXT;
    if (ripgrep->count == HITS_MAX ||
        (!is_context && ripgrep->match_count == ripgrep->matches_max)) {
        ripgrep->is_truncated = true;
        drop_stray_context(ripgrep);
        stop(ripgrep);
        return;
    }
    if ((ripgrep->count & (ripgrep->count - 1)) == 0) {
        ripgrep->hits =
            memory_resize(ripgrep->hits, (2 * ripgrep->count + 1) * sizeof *ripgrep->hits);
    }
    struct hit *const hit = &ripgrep->hits[ripgrep->count++];
    *hit = (struct hit){memory_copy_text(record->path), line, {0}, is_context};
    text_append_escaped(&hit->text, record->text, TEXT_ESCAPE_BINARY);
    ripgrep->match_count += !is_context;
}

static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    struct ripgrep *const ripgrep = CONTAINER_OF(observer, struct ripgrep, observer);
    if (stream == STREAM_OUTPUT && !ripgrep->is_stopped) {
        ripgrep_output_feed(&ripgrep->output, data);
    }
}

static void on_settled(struct work_observer *observer)
{
    struct ripgrep *const ripgrep = CONTAINER_OF(observer, struct ripgrep, observer);
    ripgrep->on_done(ripgrep);
}

static void cancel(struct pending *pending)
{
    work_cancel(CONTAINER_OF(pending, struct ripgrep, pending)->work);
}

static struct work *create_work(const struct call *call)
{
    struct work *const work = work_create(call->tool->name);
    work->origin = call->origin;
    work->is_search = true;
    work->captures[STREAM_ERROR].head_limit = COMPLAINT_BYTES;
    return work;
}

void ripgrep_prepare(struct ripgrep *ripgrep, struct call *call, const char *pattern)
{
    struct work *const work = create_work(call);
    ripgrep->context = call_integer(call, &parameter_context);
    strings_add_all(&work->arguments,
                    (const char *const[]){"rg", "--no-config", "--no-messages", "--null", NULL});
    if (pattern == NULL) {
        strings_add(&work->arguments, "--files");
    } else {
        strings_add_all(&work->arguments,
                        (const char *const[]){"--with-filename", "--no-heading", "--line-number",
                                              "--column", "--crlf", "--no-mmap",
                                              "--no-context-separator", "--regexp", pattern, NULL});
        strings_take(&work->arguments, text_format("--context=%" PRIu64, ripgrep->context));
    }
    ripgrep->call = call;
    ripgrep->work = work;
    ripgrep->output = (struct ripgrep_output){.on_record = on_record, .is_list = pattern == NULL};
    ripgrep->observer = (struct work_observer){.on_output = on_output, .on_settled = on_settled};
    ripgrep->pending.cancel = cancel;
}

void ripgrep_start(struct ripgrep *ripgrep, const char *token, uint64_t timeout_ms)
{
    const uint64_t left = call_time_left_ms(ripgrep->call);
    ripgrep->work->options.timeout_ms = 1 + (left < timeout_ms ? left : timeout_ms);
    call_defer(ripgrep->call, &ripgrep->pending);
    work_start(ripgrep->work, token, &ripgrep->observer);
}

/* After an empty line, ripgrep recommends options of its own, which a client cannot give. */
static struct result explain_complaint(const char *complaint)
{
    complaint += text_starts_with(complaint, "rg: ") ? strlen("rg: ") : 0;
    const char *const advice = strstr(complaint, "\n\n");
    struct bytes cause = bytes_of_text(complaint);
    cause.length = advice != NULL ? (size_t)(advice - complaint) : cause.length;
    cause.length -= cause.length > 0 && cause.data[cause.length - 1] == '\n';
    const int length = (int)text_fit(cause, SHOWN_COMPLAINT_BYTES);
    if (strstr(complaint, "glob") != NULL && strstr(complaint, "regex") == NULL) {
        return result_error("invalid_arguments", "glob is not valid: %.*s; correct it", length,
                            complaint);
    }
    return result_error("invalid_arguments",
                        "pattern is not valid: %.*s\nWrite a regular expression for one line, "
                        "without look-around or backreferences, and put \\ before a literal ( [ {",
                        length, complaint);
}

bool ripgrep_failed(const struct ripgrep *ripgrep, struct result *failure)
{
    const struct work *const work = ripgrep->work;
    const struct ending *const ending = &work->ending;
    const struct buffer *const complaint = &work->captures[STREAM_ERROR].head;
    const bool ran = !work_was_refused(work);
    const bool exited = ran && ending->kind == ENDING_EXITED;
    /* A file that cannot be read also gives EXIT_TROUBLE, but no complaint. */
    if (ripgrep->is_stopped || (exited && ending->code <= EXIT_TROUBLE &&
                                (ending->code < EXIT_TROUBLE || complaint->length == 0))) {
        return false;
    }
    if (exited && ending->code == EXIT_TROUBLE) {
        *failure = explain_complaint(buffer_text(complaint));
    } else if (ran && ending->kind == ENDING_TIMED_OUT) {
        *failure = result_error(
            "timed_out",
            "the search took too long, and was ended; simplify the pattern, or search less");
    } else if (ran && ending->kind == ENDING_LAUNCH_FAILED && ending->stage == LAUNCH_RESOLVE) {
        *failure = result_error("execution_failed",
                                "searching needs ripgrep, and the sandbox's PATH has no rg; ask "
                                "the user to install the system's ripgrep package");
    } else if (!(*failure = ending_result(work)).is_error) {
        struct result described = *failure;
        *failure = result_error("execution_failed", "ripgrep failed (%.*s); try a simpler search",
                                (int)strcspn(buffer_text(&described.text), "\n"),
                                buffer_text(&described.text));
        result_free(&described);
    }
    work_describe(work, failure);
    return true;
}

json_t *ripgrep_show(const struct hit *hit, const char *prefix, struct result *result)
{
    const char separator = hit->is_context ? '-' : ':';
    result_say(result, "%s%.*s%" PRIu64 "%c%s", prefix, prefix[0] != '\0', &separator, hit->line,
               separator, buffer_text(&hit->text));
    return json_pack("{s:I,s:o,s:o*}", "line", (json_int_t)hit->line, "text",
                     value_of_text(buffer_text(&hit->text)), "context",
                     hit->is_context ? json_true() : NULL);
}

void ripgrep_free(struct ripgrep *ripgrep)
{
    while (ripgrep->count > 0) {
        drop_last(ripgrep);
    }
    free(ripgrep->hits);
    ripgrep_output_free(&ripgrep->output);
    work_release(ripgrep->work);
}

void ripgrep_renew(struct ripgrep *ripgrep)
{
    struct work *const work = create_work(ripgrep->call);
    strings_extend(&work->arguments, &ripgrep->work->arguments);
    work->cwd = ripgrep->work->cwd != NULL ? memory_copy_text(ripgrep->work->cwd) : NULL;
    ripgrep_free(ripgrep);
    ripgrep->work = work;
    ripgrep->hits = NULL;
    ripgrep->is_truncated = ripgrep->is_stopped = ripgrep->skipped_binary = false;
    ripgrep->output =
        (struct ripgrep_output){.on_record = on_record, .is_list = ripgrep->output.is_list};
}
