#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/launch.h"
#include "host/core/work/job.h"
#include "host/layers/project/tools/read_output.h"
#include "host/layers/project/tools/ripgrep.h"
#include "runtime/base/text.h"

#include <string.h>

static const struct parameter id_parameter = {
    .name = "output_id",
    .description = "From a run whose output was cut, or a job_id.",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = HANDLE_BYTES_MAX,
};

static const struct parameter stream_parameter = {
    .name = "stream",
    .type = PARAMETER_CHOICE,
    .choices = (const char *const[]){[STREAM_OUTPUT] = "stdout", [STREAM_ERROR] = "stderr", NULL},
};

static const struct parameter pattern_parameter = {
    .name = "pattern",
    .description = "A regular expression; (?i) ignores case.",
    .maximum = PATTERN_BYTES_MAX,
};

static const struct parameter start_line_parameter = {
    .name = "start_line",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = INTEGER_MAX,
    .fallback = 1,
};

static const struct parameter line_count_parameter = {
    .name = "line_count",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = INTEGER_MAX,
    .asks_for_more = true,
};

static const struct parameter offset_parameter = {
    .name = "offset",
    .description = "A next_offset, to go on inside a long line.",
    .type = PARAMETER_INTEGER,
    .maximum = INTEGER_MAX,
};

static struct result explain_absence(const char *id)
{
    struct result failure = {0};
    const bool was_an_output = text_starts_with(id, KEPT_OUTPUT_ID_PREFIX) &&
                               strlen(id) == strlen(KEPT_OUTPUT_ID_PREFIX) + SECRET_DIGITS;
    if (!was_an_output && !text_starts_with(id, "job_")) {
        return result_error("not_found", "no output has this id; copy output_id or job_id exactly");
    }
    if (!was_an_output && job_find(id, &failure) == NULL) {
        return failure;
    }
    return result_error("expired", "this output is gone, because newer output took its place or "
                                   "the server restarted; run the command again");
}

static void handle(struct call *call)
{
    const char *const id = call_text(call, &id_parameter);
    const char *const pattern = call_text(call, &pattern_parameter);
    const struct output_range range = {call_integer(call, &start_line_parameter),
                                       call_integer(call, &line_count_parameter),
                                       call_integer(call, &offset_parameter)};
    if (!call_passes_fence(call)) {
        return;
    }
    const struct kept_stream *const stream =
        kept_output_find(id, (enum stream)call_choice(call, &stream_parameter));
    if (stream == NULL) {
        call_finish(call, explain_absence(id));
    } else if (range.offset > 0 && (pattern != NULL || range.first_line > 1)) {
        call_finish(call, result_error("invalid_arguments",
                                       "offset goes with neither pattern nor start_line; leave "
                                       "one out"));
    } else if (pattern != NULL) {
        read_output_search(call, snapshot_take(stream), range, pattern);
    } else {
        read_output_page(call, snapshot_take(stream), range);
    }
}

static const struct field fields[] = {
    {"total_lines", .type = FIELD_INTEGER},
    {"dropped_bytes", .type = FIELD_INTEGER},
    {"truncated", .type = FIELD_BOOLEAN},
    {"matches", .type = FIELD_OBJECT, .is_list = true},
    {"content", .type = FIELD_OBJECT},
    {"next_line", .type = FIELD_INTEGER},
    {0},
};

const struct tool tool_read_output = {
    .name = "read_output",
    .title = "Search or page output",
    .description = "Searches or pages the whole, exact output of a run or job. Use it instead of "
                   "running the command again.",
    .effect = TOOL_READS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &id_parameter,
            &stream_parameter,
            &pattern_parameter,
            &parameter_context,
            &start_line_parameter,
            &line_count_parameter,
            &offset_parameter,
            NULL,
        },
    .fields = fields,
    .handle = handle,
};
