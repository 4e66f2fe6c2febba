/* What start_process gains under `sonbal run`. */
#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/launch.h"
#include "host/layers/output/job_input.h"
#include "host/layers/project/command_line.h"

#include <errno.h>
#include <string.h>

static const struct parameter argv_parameter = {
    .name = "argv",
    .description = "As for run_process.",
    .type = PARAMETER_ARGV,
    .maximum = COMMAND_BYTES_MAX,
};

static const struct parameter command_parameter = {
    .name = "command",
    .description = "As for run_command, in place of argv.",
    .maximum = COMMAND_BYTES_MAX,
};

static const struct parameter keep_stdin_parameter = {
    .name = "keep_stdin",
    .description = "Keep its input open for send_input.",
    .type = PARAMETER_BOOLEAN,
};

static void handle(struct call *call)
{
    const char *const line = call_text(call, &command_parameter);
    if ((line != NULL) == call_has(call, &argv_parameter)) {
        call_finish(call, result_error("invalid_arguments", "%s",
                                       line != NULL ? "command and argv are both given; give one"
                                                    : "command or argv is required; give one"));
        return;
    }
    struct work *const work = launch_create(call, &parameter_job_timeout);
    if (line != NULL) {
        command_line_set(work, line);
    }
    if (call_boolean(call, &keep_stdin_parameter) && !job_input_attach(work)) {
        call_finish(call, result_error("execution_failed",
                                       "the server cannot make a pipe: %s; let other work end and "
                                       "try again",
                                       strerror(errno)));
        work_release(work);
        return;
    }
    launch_job(call, work);
}

const struct tool extension_start_process = {
    .name = "start_process",
    .description = "Starts a long or interactive command (a build, server or debugger) as a job, "
                   "and returns its job_id for poll_process. Use no &: a job ends, with all that "
                   "it started, when its main process exits.",
    .parameters = (const struct parameter *const[]){&argv_parameter, &command_parameter,
                                                    &keep_stdin_parameter, NULL},
    .handle = handle,
};
