#include "host/cli/arguments/project.h"

#include "host/base/config/folders.h"
#include "host/base/text/terminal.h"
#include "host/core/server/core.h"
#include "host/layers/project/rules.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct command_option project_report_options[] = {
    PROJECT_OPTION_CWD,
    {"json", NULL, "print JSON", false},
    {0},
};

void project_append_tidied(struct buffer *tidy, const char *path)
{
    for (size_t length = 0; *path != '\0'; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", length) == 0) {
            const char *const slash = strrchr(buffer_text(tidy), '/');
            buffer_cut(tidy, slash != NULL ? (size_t)(slash - tidy->data) : 0);
        } else if (length > 1 || (length == 1 && path[0] != '.')) {
            buffer_printf(tidy, "/%.*s", (int)length, path);
        }
    }
}

/* A client knows the project by the path that the user typed, which may pass through a link. That
 * is `name` from the folder `base`, if it really leads to the root. */
static void remember_spelling(const char *root, const char *base, const char *name)
{
    struct buffer spelling = {0};
    char *const expanded = folders_expand(name);
    project_append_tidied(&spelling, expanded[0] != '/' && base != NULL ? base : "");
    project_append_tidied(&spelling, expanded);
    char *const real = realpath(buffer_text(&spelling), NULL);
    if (real != NULL && strcmp(real, root) == 0) {
        workspace_add_spelling(root, spelling.data);
    }
    free(real);
    free(expanded);
    buffer_free(&spelling);
}

/* Whether the project in `folder` was made by root, this user, or the owner of the folder `start`.
 */
static bool is_trusted(const char *folder, const char *start)
{
    char *const path = text_format("%s/" PROJECT_FOLDER, folder);
    struct stat project;
    struct stat below;
    const bool foreign = lstat(path, &project) == 0 && stat(start, &below) == 0 &&
                         project.st_uid != 0 && project.st_uid != geteuid() &&
                         project.st_uid != below.st_uid;
    if (foreign) {
        log_warning(
            "%s belongs to another user, and is ignored; name its folder with --cwd to use it",
            path);
    }
    free(path);
    return !foreign;
}

/* As path_nearest_with, but anyone can make a project in a shared parent such as /tmp. */
static char *nearest_trusted(const char *start)
{
    char *nearest = path_nearest_with(start, RULES_FILE);
    while (nearest != NULL && strcmp(nearest, start) != 0 && !is_trusted(nearest, start)) {
        char *const skipped = nearest;
        *strrchr(skipped, '/') = '\0';
        nearest = path_nearest_with(skipped, RULES_FILE);
        free(skipped);
    }
    return nearest;
}

char *project_locate(const struct invocation *invocation, enum project_search search)
{
    const char *const cwd = invocation_value(invocation, "cwd");
    char *const folder = project_named_folder(invocation);
    struct file_identity identity;
    char *const root = root_resolve(folder, &identity);
    if (root == NULL) {
        log_error("%s: %s; name the project's folder with --cwd", folder, strerror(errno));
    } else {
        remember_spelling(root, folders()->working, cwd != NULL ? cwd : ".");
        remember_spelling(root, getenv("PWD"), cwd != NULL ? cwd : ".");
    }
    free(folder);
    if (root == NULL || search == PROJECT_HERE) {
        return root;
    }
    char *const nearest = nearest_trusted(root);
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

struct workspace *project_open_workspace(const char *folder)
{
    char *problem = core_open();
    struct workspace *const workspace = problem == NULL ? workspace_open(folder, &problem) : NULL;
    project_check(problem);
    return workspace;
}

char *project_named_folder(const struct invocation *invocation)
{
    const char *const cwd = invocation_value(invocation, "cwd");
    return folders_resolve(cwd != NULL ? cwd : folders()->working);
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
