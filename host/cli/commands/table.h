/* Each command is defined in the file of its name, or of its family. */
#ifndef HOST_CLI_COMMANDS_TABLE_H
#define HOST_CLI_COMMANDS_TABLE_H

#include "host/cli/arguments/command.h"

extern const struct command command_serve;
extern const struct command command_init;
extern const struct command command_run;
extern const struct command command_rules;
extern const struct command command_status;
extern const struct command command_history;
extern const struct command command_diff;
extern const struct command command_undo;
extern const struct command command_allow;
extern const struct command command_release;
extern const struct command command_exec;
extern const struct command command_wrap;
extern const struct command command_doctor;
extern const struct command command_connectors;
extern const struct command command_connectors_check;
extern const struct command command_credential_set;
extern const struct command command_credential_check;
extern const struct command command_tools_add;
extern const struct command command_tools_list;
extern const struct command command_tools_rm;
extern const struct command command_tools_request;
extern const struct command command_approvals;
extern const struct command command_approve;
extern const struct command command_deny;
extern const struct command command_relay;
extern const struct command command_log;
extern const struct command command_console;

/* All of those, for command_main. */
extern const struct command *const all_commands[];

#endif
