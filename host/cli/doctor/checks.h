/* The checks of `sonbal doctor`. */
#ifndef HOST_CLI_DOCTOR_CHECKS_H
#define HOST_CLI_DOCTOR_CHECKS_H

#include "host/cli/arguments/command.h"
#include "host/cli/doctor/diagnosis.h"

/* Opens the core, which the caller closes. */
void check_configuration(struct diagnosis *diagnosis);
void check_state_folder(struct diagnosis *diagnosis);

/* Warns if a client that starts the server without this shell's variables would miss the policy. */
void check_config_is_found(struct diagnosis *diagnosis);

/* Opens the workspace, and runs a command in it. */
void check_workspace(struct diagnosis *diagnosis);
void check_sandbox(struct diagnosis *diagnosis);
void check_git(struct diagnosis *diagnosis);
void check_toolchains(struct diagnosis *diagnosis);

/* Starts ripgrep and each of Sonbal's helper programs. */
void check_programs(struct diagnosis *diagnosis);

/* Runs each granted tool, for its version. */
void check_host_tools(struct diagnosis *diagnosis);

/* Says what each command may use, and whether a cgroup or its keeper enforces that. */
void check_job_limits(struct diagnosis *diagnosis);

/* Loads the connectors, and has each diagnose itself. */
void check_connectors(struct diagnosis *diagnosis, const struct invocation *invocation,
                      const struct strings *wanted);

/* Runs the NULL-terminated `arguments` as a client's command would run. Returns the status that a
 * shell would give, and appends the first line of the output or, after a failure, of its cause. */
int check_run(const struct diagnosis *diagnosis, const char *const *arguments, struct buffer *line);

/* The same for one of Sonbal's own programs, which runs outside the sandbox. */
int check_run_helper(const struct diagnosis *diagnosis, const char *path, struct buffer *line);

#endif
