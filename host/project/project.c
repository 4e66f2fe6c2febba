#include "host/project/project.h"

#include "host/commands/terminal.h"
#include "host/config/folders.h"
#include "host/project/rules.h"
#include "host/sandbox/sandbox.h"
#include "runtime/base/log.h"
#include "runtime/base/shared.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct command_option project_report_options[] = {
    PROJECT_OPTION_CWD,
    {"json", NULL, "print JSON", false},
    {0},
};

char *project_nearest(const char *folder, const char *name)
{
    char *const above = memory_copy_text(folder);
    int error = 0;
    for (; above[0] != '\0' && error == 0; *strrchr(above, '/') = '\0') {
        char *const path = text_format("%s/%s", above, name);
        const bool found = access(path, F_OK) == 0;
        error = found || shared_is_out_of_reach(errno) ? 0 : errno;
        free(path);
        if (found) {
            return above;
        }
    }
    free(above);
    errno = error;
    return NULL;
}

char *project_locate(const struct invocation *invocation, enum project_search search)
{
    const char *const cwd = invocation_value(invocation, "cwd");
    char *const folder = folders_resolve(cwd != NULL ? cwd : folders()->working);
    struct file_identity identity;
    char *const root = root_resolve(folder, &identity);
    if (root == NULL) {
        log_error("%s: %s; name the project's folder with --cwd", folder, strerror(errno));
    }
    free(folder);
    if (root == NULL || search == PROJECT_HERE) {
        return root;
    }
    char *const nearest = project_nearest(root, RULES_FILE);
    if (nearest == NULL && errno != 0) {
        log_error("%s: cannot tell which project this is in: %s; try again", root, strerror(errno));
        free(root);
        return NULL;
    }
    if (nearest == NULL || strcmp(nearest, root) == 0) {
        free(nearest);
        return root;
    }
    if (search == PROJECT_NOT_BELOW) {
        log_error("%s lies in the project %s; name that with --cwd, or run `sonbal init` to make "
                  "it a project of its own",
                  root, nearest);
        free(nearest);
        free(root);
        return NULL;
    }
    free(root);
    return nearest;
}

struct workspace *project_open(const char *root)
{
    char *problem = NULL;
    sandbox_demand((struct sandbox_demands){.always = true});
    struct workspace *const workspace = workspace_open(root, &problem);
    project_check(problem);
    return workspace;
}

bool project_check(char *problem)
{
    const bool fine = problem == NULL;
    if (!fine) {
        log_error("%s", problem);
    }
    free(problem);
    return fine;
}

void project_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
    terminal_flush();
    json_decref(value);
}
