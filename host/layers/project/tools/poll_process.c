/* What poll_process gains under `sonbal run`. */
#include "host/layers/project/tools/project_tools.h"

#include "host/layers/project/tools/job_wait.h"

enum { GOAL_WAIT_MS = 30000 };

static const struct parameter wait_parameter = {
    .name = "wait_ms",
    .description = "How long to wait: 30000 for a text or port, else 0.",
    .type = PARAMETER_INTEGER,
    .maximum = POLL_WAIT_MS_MAX,
    .fallback = -1,
};

static const struct parameter port_parameter = {
    .name = "wait_for_port",
    .description = "Wait until the job listens on this port.",
    .type = PARAMETER_INTEGER,
    .maximum = UINT16_MAX,
    .fallback = -1,
};

static void handle(struct call *call)
{
    const struct job_goal goal = {
        .text = call_text(call, &parameter_wait_for_text),
        .port = call_has(call, &port_parameter) ? (uint16_t)call_integer(call, &port_parameter) : 0,
    };
    struct poll poll;
    if (!poll_read(call, &poll)) {
        return;
    }
    if (goal.text == NULL && goal.port == 0) {
        poll_serve(&poll);
    } else {
        poll.wait_ms = call_has(call, &wait_parameter) ? poll.wait_ms : GOAL_WAIT_MS;
        job_wait_start(&poll, goal);
    }
}

const struct field fields_of_job_wait[] = {
    {"matched", .type = FIELD_BOOLEAN},
    {.members = fields_of_poll},
};

const struct tool extension_poll_process = {
    .name = "poll_process",
    .description =
        "Returns a job's state and its output after cursor; pass each next_cursor on. Wait instead "
        "of polling often: for a server, wait_for_port or wait_for_text; for a build, wait_ms, "
        "wait_for exit and tail_bytes. read_output searches all of it.",
    .parameters = (const struct parameter *const[]){&wait_parameter, &parameter_wait_for_text,
                                                    &port_parameter, NULL},
    .fields = fields_of_job_wait,
    .handle = handle,
};
