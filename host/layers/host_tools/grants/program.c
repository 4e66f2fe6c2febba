#include "host/layers/host_tools/grants/program.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/layers/host_tools/protocol/places.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/walk.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DISTRUSTED_MAX = 8192 };

/* Where gh and git find their logins and their network. Only the first list is masked. gh can be
 * git's helper for logins, so git gets all three. */
static const char *const login_secrets[] = {
    "GH_TOKEN",    "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
    "HTTPS_PROXY", "https_proxy",  "HTTP_PROXY",          "http_proxy",
};
static const char *const git_variables[] = {
    "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_SSH",
    "GIT_SSH_COMMAND",   "GIT_SSL_CAINFO",    "GIT_ASKPASS",         "SSH_ASKPASS",
    "GNUPGHOME",         "DISPLAY",           "WAYLAND_DISPLAY",
};
static const char *const login_variables[] = {
    "GH_HOST",
    "GH_CONFIG_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "SSH_AUTH_SOCK",
    "NO_PROXY",
    "no_proxy",
    "DBUS_SESSION_BUS_ADDRESS",
};

/* Past its limit the list is incomplete, and so no place is trusted. */
static struct strings distrusted;
static atomic_bool overflowed;
static pthread_mutex_t distrusted_mutex = PTHREAD_MUTEX_INITIALIZER;

static void distrust(const char *path)
{
    pthread_mutex_lock(&distrusted_mutex);
    if (!overflowed && !strings_contain(&distrusted, path)) {
        strings_add(&distrusted, path);
        overflowed = distrusted.count > DISTRUSTED_MAX;
    }
    pthread_mutex_unlock(&distrusted_mutex);
}

void program_distrust_writable(const struct policy *policy)
{
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability == CAPABILITY_WRITE && rule->allow) {
            distrust(rule->match);
        }
    }
}

/* The real paths that are known to be an agent's to write. The caller frees the list. */
static struct strings list_writable(const char *root)
{
    struct strings list = {0};
    pthread_mutex_lock(&distrusted_mutex);
    strings_extend(&list, &distrusted);
    pthread_mutex_unlock(&distrusted_mutex);
    for (size_t index = 0; index < list.count; index++) {
        char *const real = path_resolve_partly(list.items[index]);
        free(list.items[index]);
        list.items[index] = real;
    }
    if (path_beneath(root, folders()->home) == NULL) {
        strings_add(&list, root);
    }
    return list;
}

/* Ends the walk if it cannot tell. */
static bool exists(const char *path, struct path_walk *walk)
{
    const bool found = access(path, F_OK) == 0;
    if (!found && errno != ENOENT && errno != ENOTDIR) {
        walk->error = errno;
    }
    return found;
}

static bool is_at_workspace(struct path_walk *walk, const struct strings *writable)
{
    const char *const folder = walk->entry;
    if (overflowed || strings_contain(writable, folder)) {
        return true;
    }
    /* No sandbox is ever made for a folder that holds the home. */
    if (path_beneath(folder, folders()->home) != NULL) {
        return false;
    }
    char *const mark = text_format("%s/.sonbal", folder);
    char *const home = sandbox_home(folder);
    const bool found = strcmp(folder, folders()->state) == 0 ||
                       strings_contain(&settings()->allowed_roots, folder) || exists(mark, walk) ||
                       exists(home, walk);
    free(home);
    free(mark);
    return found;
}

static char *cannot_run(const char *path, int error)
{
    return text_format("%s cannot be run: %s; %s, and grant it with `sonbal tools add`", path,
                       strerror(error),
                       error == EACCES ? "make it executable for you (chmod +x)" : "install it");
}

/* Returns NULL if `path` is known to enter no workspace; otherwise a problem. */
static char *check_way(const char *path, const struct strings *writable)
{
    struct path_walk walk = path_walk_begin(path);
    bool entered = false;
    while (!entered && path_walk_next(&walk)) {
        entered = !walk.is_link && is_at_workspace(&walk, writable);
    }
    char *problem = NULL;
    if (entered) {
        problem =
            text_format("%s is in the workspace or writable path %s, or leads through it, where "
                        "an agent could replace it; install the program elsewhere, and grant that "
                        "one",
                        path, walk.entry);
    } else if (walk.error != 0) {
        problem = cannot_run(path, walk.error);
    }
    path_walk_free(&walk);
    return problem;
}

bool program_way_is_trusted(const char *path, const char *root)
{
    struct strings writable = list_writable(root);
    char *const problem = check_way(path, &writable);
    const bool trusted = problem == NULL;
    free(problem);
    strings_free(&writable);
    return trusted;
}

char *program_check(const char *path, const char *root)
{
    struct strings writable = list_writable(root);
    char *const problem =
        overflowed
            ? text_format("rules have opened too many paths for writing to tell which programs are "
                          "safe; restart Sonbal, and keep fs_write rules to at most %d paths",
                          DISTRUSTED_MAX)
            : check_way(path, &writable);
    strings_free(&writable);
    struct stat status;
    if (problem != NULL) {
        return problem;
    }
    if (stat(path, &status) != 0 || access(path, X_OK) != 0) {
        return cannot_run(path, errno);
    }
    return S_ISREG(status.st_mode)
               ? NULL
               : text_format("%s is not a program; name an executable file", path);
}

/* The absolute folders of the user's PATH, and then of Sonbal's. */
static void list_folders(struct strings *list)
{
    const char *const own = getenv("PATH");
    char *const all = text_format("%s:%s", own != NULL ? own : "",
                                  environment_value(settings()->environment.items, "PATH"));
    char *rest = all;
    for (const char *folder = NULL; (folder = strsep(&rest, ":")) != NULL;) {
        if (folder[0] == '/' && !strings_contain(list, folder)) {
            strings_add(list, folder);
        }
    }
    free(all);
}

char *program_find(const char *name, const char *root, char **problem)
{
    struct strings list = {0};
    char *last_problem = NULL;
    char *path = NULL;
    list_folders(&list);
    for (size_t index = 0; path == NULL && index < list.count; index++) {
        path = path_search(list.items[index], name);
        char *const unfit =
            path != NULL ? program_check(path, root)
            : error_is_out_of_reach(errno)
                ? NULL
                : text_format(
                      "cannot look for %s in %s: %s; try again, or grant it by its full path", name,
                      list.items[index], strerror(errno));
        if (unfit != NULL) {
            free(last_problem);
            last_problem = unfit;
            free(path);
            path = NULL;
        }
    }
    strings_free(&list);
    if (path != NULL) {
        free(last_problem);
    } else {
        *problem = last_problem != NULL
                       ? last_problem
                       : text_format("%s is not installed on the host, or is not in its PATH; "
                                     "install it there, or grant it by its full path",
                                     name);
    }
    return path;
}

void program_stamp(const char *name, struct stamps *stamps)
{
    struct strings list = {0};
    list_folders(&list);
    for (size_t index = 0; index < list.count; index++) {
        char *const path = text_format("%s/%s", list.items[index], name);
        /* A folder that is closed to this user has no program for it. */
        const bool is_closed = access(path, F_OK) != 0 && errno == EACCES;
        if (!is_closed) {
            stamps_add(stamps, path, STAMP_IDENTITY);
        }
        free(path);
    }
    strings_free(&list);
}

/* What the program starts by name must not come from a workspace either. */
static void set_search_path(const struct grant *grant, const char *root,
                            struct strings *environment)
{
    struct strings list = {0};
    struct strings writable = list_writable(root);
    struct buffer joined = {0};
    list_folders(&list);
    char *const own =
        text_format("%.*s", (int)(strrchr(grant->path, '/') - grant->path), grant->path);
    if (own[0] == '/' && strchr(own, ':') == NULL && !strings_contain(&list, own)) {
        buffer_append_text(&joined, own);
    }
    for (size_t index = 0; index < list.count; index++) {
        char *const problem = check_way(list.items[index], &writable);
        if (problem == NULL) {
            buffer_printf(&joined, "%s%s", joined.length > 0 ? ":" : "", list.items[index]);
        }
        free(problem);
    }
    environment_set(environment, "PATH", joined.length > 0 ? joined.data : "/usr/bin:/bin");
    free(own);
    buffer_free(&joined);
    strings_free(&writable);
    strings_free(&list);
}

static void pass(const char *name, struct strings *environment, struct strings *secrets)
{
    const char *const value = environment_pass(environment, name);
    if (value != NULL && value[0] != '\0') {
        strings_add(secrets, value);
    }
}

bool program_is_for_git(const char *name)
{
    return strcmp(name, GIT_REMOTE_SHIM) == 0 || strcmp(name, GIT_SIGN_SHIM) == 0;
}

void program_environment(const struct grant *grant, const char *root, struct strings *environment,
                         struct strings *secrets)
{
    environment_set_basics(environment);
    for (size_t index = 0; index < grant->pass_env.count; index++) {
        pass(grant->pass_env.items[index], environment, secrets);
    }
    set_search_path(grant, root, environment);
    if (strcmp(grant->name, GH_NAME) != 0 && !program_is_for_git(grant->name)) {
        return;
    }
    for (size_t index = 0; program_is_for_git(grant->name) && index < COUNT_OF(git_variables);
         index++) {
        environment_pass(environment, git_variables[index]);
    }
    for (size_t index = 0; index < COUNT_OF(login_secrets); index++) {
        pass(login_secrets[index], environment, secrets);
    }
    for (size_t index = 0; index < COUNT_OF(login_variables); index++) {
        environment_pass(environment, login_variables[index]);
    }
    environment_set(environment, "GH_PROMPT_DISABLED", "1");
    environment_set(environment, "GH_NO_UPDATE_NOTIFIER", "1");
    environment_set(environment, "GH_NO_EXTENSION_UPDATE_NOTIFIER", "1");
    environment_set(environment, "GIT_TERMINAL_PROMPT", "0");
}
