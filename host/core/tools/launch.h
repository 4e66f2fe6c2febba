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
extern const struct parameter parameter_max_output_bytes;
extern const struct parameter parameter_job_id;

#define FIELD_BYTES_MEMBERS                                                                        \
    "'encoding':{'enum':['utf8','base64']}," FIELD_INTEGER("bytes") "," FIELD_TEXT(                \
        "data") "," FIELD_TEXT("text")
#define FIELD_STREAM(name, more)                                                                   \
    "'" name "':{'type':'object','properties':{" FIELD_BYTES_MEMBERS                               \
    "," FIELD_INTEGER("total_bytes") "," FIELD_BOOLEAN("truncated") "," more "}}"
#define FIELDS_SANDBOX FIELD_BOOLEAN("sandboxed") ",'network_denied':{'type':'array'},"
#define FIELDS_ENDING                                                                              \
    FIELDS_SANDBOX                                                                                 \
    FIELD_INTEGER("exit_code")                                                                     \
    "," FIELD_TEXT("signal") "," FIELD_TEXT("launch_stage") "," FIELD_INTEGER(                     \
        "duration_ms") "," FIELD_INTEGER("descendants_killed")
#define FIELD_RUN_STREAM(name) FIELD_STREAM(name, "'tail':{'type':'object'}")
#define FIELDS_RUN FIELDS_ENDING "," FIELD_RUN_STREAM("stdout") "," FIELD_RUN_STREAM("stderr")

extern const char *const stream_names[STREAM_COUNT];

/* Makes work from whichever of argv, cwd, resolution and stdin the call has. */
struct work *launch_create(const struct call *call, const struct parameter *timeout);

/* Says so if a command that ended by itself had left processes behind. */
void launch_mention_leftovers(const struct work *work, struct result *result);

/* Starts the work, and answers the call as run_process does. */
void launch_run(struct call *call, struct work *work);

#endif
