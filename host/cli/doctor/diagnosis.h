/* What `sonbal doctor` finds. A check is a function in the table in host/cli/commands/doctor.c. */
#ifndef HOST_CLI_DOCTOR_DIAGNOSIS_H
#define HOST_CLI_DOCTOR_DIAGNOSIS_H

#include "host/core/work/workspace.h"

#include <jansson.h>
#include <sonbal/connector.h>

struct diagnosis {
    const char *folder; /* --cwd, or the working folder. */
    bool core_open;     /* Without it, nothing can be run. */
    /* The folder as a workspace, for foreground_run; NULL if it cannot be one. */
    struct workspace *workspace;
    json_t *steps; /* For --json; NULL when each step is printed as it comes. */
    bool failed;
};

/* `cure` is NULL for a step that passed. */
void diagnosis_report(struct diagnosis *diagnosis, const char *step, enum sonbal_verdict verdict,
                      const char *cure, const char *format, ...) PRINTF_LIKE(5, 6);

/* Reports a failure that is worded "what is wrong; what to do". */
void diagnosis_report_problem(struct diagnosis *diagnosis, const char *step, const char *problem);

#endif
