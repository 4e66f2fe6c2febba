/* What the tools that run commands share. */
#ifndef HOST_CORE_TOOLS_LAUNCH_H
#define HOST_CORE_TOOLS_LAUNCH_H

#include "host/core/tools/tool.h"
#include "host/core/work/work.h"

extern const struct parameter parameter_workspace_token;
extern const struct parameter parameter_argv;
extern const struct parameter parameter_cwd;
extern const struct parameter parameter_resolution;
extern const struct parameter parameter_stdin;
extern const struct parameter parameter_run_timeout;
/* Its maximum and its default are job_limits.timeout_ms, after launch_apply_settings. */
extern struct parameter parameter_job_timeout;
extern const struct parameter parameter_max_output_bytes;
extern const struct parameter parameter_job_id;

/* The fields of a bytes object, of any stream, of a command's ending, and of a run's result. */
extern const struct field fields_of_bytes[];
extern const struct field fields_of_stream[];
extern const struct field fields_of_ending[];
extern const struct field fields_of_run[];

extern const char *const stream_names[STREAM_COUNT];

/* Call it once the settings are read, and before any tool is listed or called. */
void launch_apply_settings(void);

/* Makes work from whichever of argv, cwd, resolution and stdin the call has. */
struct work *launch_create(const struct call *call, const struct parameter *timeout);

/* Says so if a command that ended by itself had left processes behind. */
void launch_mention_leftovers(const struct work *work, struct result *result);

/* Each starts the work, and answers the call: as run_process does, or as start_process does. */
void launch_run(struct call *call, struct work *work);
void launch_job(struct call *call, struct work *work);

#endif
