/* Work that a command of the command line waits for. The core must be open. */
#ifndef HOST_CORE_WORK_FOREGROUND_H
#define HOST_CORE_WORK_FOREGROUND_H

#include "host/core/work/work.h"

enum foreground_output {
    FOREGROUND_CAPTURE, /* The first 64 KiB of each stream are kept, and nothing is printed. */
    FOREGROUND_STREAM,  /* Each stream goes to ours, and any failure of ours to the log. */
};

/* Makes work that runs the NULL-terminated `arguments`. The caller releases it. */
struct work *foreground_create(const char *command, const char *const *arguments,
                               uint64_t timeout_ms);

/* Runs the loop until the work has settled. SIGINT, SIGTERM and SIGHUP cancel it; when its
 * output is captured they then end this process, so that nobody takes half of it for an answer.
 * Returns the status that a shell would give. */
int foreground_run(struct work *work, struct workspace *workspace, enum foreground_output output);

/* The same, but `sink` gets the output, with every control code escaped but line ends and tabs, and
 * nothing is logged. */
int foreground_run_as_text(struct work *work, struct workspace *workspace,
                           void (*sink)(enum stream stream, struct bytes text));

/* As foreground_run with FOREGROUND_STREAM, and the work gets our standard input unless that is a
 * terminal.
 */
int foreground_run_with_input(struct work *work, struct workspace *workspace);

/* Logs what went wrong with settled work, if anything, and what the layers say of it. */
void foreground_log_outcome(const struct work *work);

#endif
