/* What the commands that work on one project share. */
#ifndef HOST_CLI_ARGUMENTS_PROJECT_H
#define HOST_CLI_ARGUMENTS_PROJECT_H

#include "host/cli/arguments/command.h"
#include "host/core/work/workspace.h"

#include <jansson.h>

#define PROJECT_FOLDER ".sonbal"

#define PROJECT_OPTION_CWD                                                                         \
    {                                                                                              \
        "cwd", "DIR", "the project's folder, if it is not the working folder", false               \
    }

/* For the commands that print a report: --cwd and --json. */
extern const struct command_option project_report_options[];

enum project_search {
    PROJECT_HERE,
    PROJECT_HERE_OR_ABOVE, /* The nearest folder with rules, if there is one. */
    PROJECT_NOT_BELOW,     /* As PROJECT_HERE, but a mere subfolder of a project is a mistake. */
};

/* The real path of the invocation's project, which the caller frees, or NULL after logging. */
char *project_locate(const struct invocation *invocation, enum project_search search);

/* With the core open: turns the sandbox on for good, and opens the root. Gives NULL after logging.
 * Blocks. */
struct workspace *project_open(const char *root);

/* Opens the core, and `folder` as a workspace, with the sandbox as the policy has it. Gives NULL
 * after logging. The caller closes the core either way. Blocks. */
struct workspace *project_open_workspace(const char *folder);

/* The absolute path that --cwd names, or the working folder. The caller frees it. */
char *project_named_folder(const struct invocation *invocation);

/* Appends a path, and resolves "." and ".." in it by the spelling alone, as a shell's cd does. */
void project_append_tidied(struct buffer *tidy, const char *path);

/* Logs a problem, if there is one, and frees it. Returns whether there was none. */
bool project_check(char *problem);

/* Prints indented JSON on standard output, in ASCII so that it is safe on a terminal, and takes the
 * reference. */
void project_print_json(json_t *value);

#endif
