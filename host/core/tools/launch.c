#include "host/core/tools/launch.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"

const struct parameter parameter_workspace_token = {
    .name = "workspace_token",
    .description = "From rotate_workspace_token.",
    .locked_description = "Only after a rotation.",
    .cure = "take one with rotate_workspace_token",
    .presence = PRESENCE_REQUIRED_UNLESS_LOCKED,
    .minimum = 1,
    .maximum = HANDLE_BYTES_MAX,
};

const struct parameter parameter_argv = {
    .name = "argv",
    .description = "The program and its arguments. No shell: for pipes, globs or redirection use "
                   "[\"sh\", \"-c\", \"...\"].",
    .locked_description = "The program and its arguments. No shell reads them.",
    .cure = "give the program and its arguments as a list",
    .type = PARAMETER_ARGV,
    .presence = PRESENCE_REQUIRED,
    .maximum = 128 * 1024,
};

const struct parameter parameter_cwd = {
    .name = "cwd",
    .description = "A folder inside the workspace; the root by default.",
    .maximum = PATH_BYTES_MAX,
};

const struct parameter parameter_resolution = {
    .name = "resolution",
    .description = "exact_path takes argv[0] as a path, and never searches PATH.",
    .type = PARAMETER_CHOICE,
    .choices =
        (const char *const[]){
            [RESOLUTION_SEARCH_PATH] = "search_path", [RESOLUTION_EXACT_PATH] = "exact_path", NULL},
};

const struct parameter parameter_stdin = {
    .name = "stdin",
    .description = "Text for standard input (up to 8 MiB), such as a patch for git apply.",
    .locked_description = "Text for standard input.",
    .type = PARAMETER_DATA,
    .maximum = 8 * 1024 * 1024,
};

const struct parameter parameter_run_timeout = {
    .name = "timeout_ms",
    .description = "When to end it. Longer work belongs in start_process.",
    .cure = "for longer work, use start_process",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = 110000,
    .fallback = 30000,
};

struct parameter parameter_job_timeout = {
    .name = "timeout_ms",
    .description = "When to end it.",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
};

const struct parameter parameter_max_output_bytes = {
    .name = "max_output_bytes",
    .description = "The most to return of each stream. Raise it for a longer result.",
    .locked_description = "Of each stream. Without it, a result is brief.",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = 262144,
    .fallback = 32768,
    .sets_size = true,
    .per_stream = true,
};

const struct parameter parameter_job_id = {
    .name = "job_id",
    .description = "From start_process.",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = HANDLE_BYTES_MAX,
};

static const char *const byte_encodings[] = {"utf8", "base64", NULL};

const struct field fields_of_bytes[] = {
    {"encoding", .type = FIELD_TEXT, .choices = byte_encodings},
    {"bytes", .type = FIELD_INTEGER},
    {"data", .type = FIELD_TEXT},
    {"text", .type = FIELD_TEXT},
    {0},
};

const struct field fields_of_stream[] = {
    {"total_bytes", .type = FIELD_INTEGER},
    {"truncated", .type = FIELD_BOOLEAN},
    {.members = fields_of_bytes},
};

const struct field fields_of_ending[] = {
    {"sandboxed", .type = FIELD_BOOLEAN},
    {"network_denied", .type = FIELD_ANY, .is_list = true},
    {"exit_code", .type = FIELD_INTEGER},
    {"signal", .type = FIELD_TEXT},
    {"launch_stage", .type = FIELD_TEXT},
    {"duration_ms", .type = FIELD_INTEGER},
    {"descendants_killed", .type = FIELD_INTEGER},
    {"cpu_ms", .type = FIELD_INTEGER},
    {"peak_memory_bytes", .type = FIELD_INTEGER},
    {"limit_exceeded", .type = FIELD_TEXT},
    {0},
};

static const struct field run_stream[] = {
    {"tail", .type = FIELD_OBJECT},
    {.members = fields_of_stream},
};

const struct field fields_of_run[] = {
    {"stdout", .type = FIELD_OBJECT, .members = run_stream},
    {"stderr", .type = FIELD_OBJECT, .members = run_stream},
    {.members = fields_of_ending},
};

const char *const stream_names[STREAM_COUNT] = {"stdout", "stderr"};

void launch_apply_settings(void)
{
    const int64_t timeout_ms = (int64_t)settings()->job_limits.timeout_ms;
    parameter_job_timeout.maximum = timeout_ms > 0 ? timeout_ms : INTEGER_MAX;
    parameter_job_timeout.fallback = timeout_ms;
}

struct work *launch_create(const struct call *call, const struct parameter *timeout)
{
    struct work *const work = work_create(call->tool->name);
    const char *const cwd = call_text(call, &parameter_cwd);
    const struct bytes input = call_data(call, &parameter_stdin);
    work->may_call_host_tools = true;
    work->options.resolution = (enum resolution)call_choice(call, &parameter_resolution);
    work->options.timeout_ms =
        job_limits_timeout(&settings()->job_limits, call_integer(call, timeout));
    work->cwd = cwd != NULL ? folders_expand(cwd) : NULL;
    call_argv(call, &parameter_argv, &work->arguments);
    buffer_append(&work->input, input.data, input.length);
    return work;
}

void launch_mention_leftovers(const struct work *work, struct result *result)
{
    const struct ending *const ending = &work->ending;
    if (ending->descendants_killed > 0 && ending->usage.exceeded == EXCEEDED_NONE &&
        (ending->kind == ENDING_EXITED || ending->kind == ENDING_SIGNALED)) {
        result_note(result,
                    "It left %u process(es) behind, which were ended. To keep one running, give it "
                    "to start_process, in the foreground.",
                    (unsigned)ending->descendants_killed);
    }
}
