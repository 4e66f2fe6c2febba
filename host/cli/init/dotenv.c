#include "host/cli/init/dotenv.h"

#include "host/cli/arguments/project.h"
#include "host/cli/init/repository.h"
#include "host/core/work/foreground.h"
#include "host/layers/project/kind.h"
#include "host/layers/project/verdict.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/files/file_rules.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DOTENVS_MAX = 64, WARNINGS_MAX = 16 };

struct reach {
    unsigned depth;
    bool dot_folders;
    size_t paths_max;
};

/* A folder that holds a hidden file cannot be removed. Dot folders and deep ones are mostly made
 * and removed by tools, so their files get only a warning. */
static const struct reach to_hide = {4, false, DOTENVS_MAX};
static const struct reach to_warn_of = {32, true, 4096};

/* Some keep a virtual environment in a folder of such a name. */
static bool is_folder(int parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

static bool is_worth_entering(const struct dirent *entry, struct reach reach)
{
    static const char *const passed_over[] = {".git", PROJECT_FOLDER, "node_modules"};
    bool worth = reach.depth > 0 && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                 (reach.dot_folders || entry->d_name[0] != '.');
    for (size_t index = 0; worth && index < COUNT_OF(passed_over); index++) {
        worth = strcmp(entry->d_name, passed_over[index]) != 0;
    }
    return worth;
}

/* A pattern for all of .env.* would hide the templates too, which git usually tracks. This stops
 * at one path over the limit. Returns false and sets errno. */
static bool search(int parent, const char *name, const char *prefix, struct reach reach,
                   struct strings *paths)
{
    DIR *const folder = io_open_listing(parent, name, O_NOFOLLOW);
    if (folder == NULL) {
        return error_is_out_of_reach(errno);
    }
    int error = 0;
    while (error == 0 && paths->count <= reach.paths_max) {
        const struct dirent *const entry = io_next_entry(folder);
        if (entry == NULL) {
            error = errno;
            break;
        }
        const bool found =
            file_rules_is_dotenv(entry->d_name) && !is_folder(dirfd(folder), entry->d_name);
        char *const path = text_format("%s%s%s", prefix, entry->d_name, found ? "" : "/");
        if (found && !strings_contain(paths, path)) {
            strings_add(paths, path);
        } else if (!found && is_worth_entering(entry, reach)) {
            struct reach rest = reach;
            rest.depth--;
            error = search(dirfd(folder), entry->d_name, path, rest, paths) ? 0 : errno;
        }
        free(path);
    }
    closedir(folder);
    errno = error;
    return error == 0;
}

static bool find_near(const char *root, struct strings *paths)
{
    char *const plain = text_format("%s/.env", root);
    if (!is_folder(AT_FDCWD, plain)) {
        strings_add(paths, ".env");
    }
    free(plain);
    strings_add(paths, ".env.local");
    /* The nearest come first, in case there are too many. */
    bool searched = true;
    struct reach reach = to_hide;
    for (reach.depth = 0; searched && reach.depth <= to_hide.depth; reach.depth++) {
        searched = search(AT_FDCWD, root, "", reach, paths);
    }
    if (!searched) {
        log_error("%s: cannot look for .env files: %s; run `sonbal init` again", root,
                  strerror(errno));
    }
    return searched;
}

/* Where there is no git or no repository, there are no paths. Returns false after logging. */
static bool ask_git(struct workspace *workspace, const char *which, const char *how,
                    struct strings *paths)
{
    const char *const words[] = {"ls-files", "-z", which, how, "--", ":(icase,glob)**/.env*", NULL};
    struct work *const work = repository_run_git(workspace, words);
    const struct bytes output = buffer_bytes(&work->captures[STREAM_OUTPUT].head);
    for (size_t at = 0; at < output.length; at += strlen(output.data + at) + 1) {
        strings_add(paths, output.data + at);
    }
    const struct ending *const ending = &work->ending;
    const bool asked = !work_was_refused(work) &&
                       (ending->kind == ENDING_EXITED || ending->kind == ENDING_TIMED_OUT ||
                        (ending->kind == ENDING_LAUNCH_FAILED && ending->stage == LAUNCH_RESOLVE &&
                         error_is_out_of_reach(ending->code)));
    if (!asked) {
        foreground_log_outcome(work);
        log_error("cannot ask git which .env files it tracks; run `sonbal init` again");
    }
    work_release(work);
    return asked;
}

/* A hidden file reads as empty, so git would take a tracked one for emptied, and commit that. */
bool dotenv_choose(struct workspace *workspace, struct strings *hidden)
{
    struct strings found = {0};
    struct strings tracked = {0};
    struct strings unignored = {0};
    const bool known = find_near(workspace->root.path, &found) &&
                       ask_git(workspace, "--cached", "--recurse-submodules", &tracked) &&
                       ask_git(workspace, "--others", "--exclude-standard", &unignored);
    for (size_t index = 0; known && index < found.count; index++) {
        const char *const path = found.items[index];
        if (index == DOTENVS_MAX) {
            log_warning("there are over %d .env files, and the rest, such as %s, were passed over; "
                        "deny them with a pattern in " PROJECT_FOLDER "/sandbox.json",
                        DOTENVS_MAX, path);
        } else if (strings_contain(&tracked, path)) {
            log_warning("git tracks %s, so commands can read it, if only from the history; if it "
                        "holds secrets, change them, remove it with `git rm --cached`, and deny "
                        "it in " PROJECT_FOLDER "/sandbox.json",
                        path);
        } else {
            strings_add(hidden, path);
            if (strings_contain(&unignored, path)) {
                log_warning(
                    "git does not ignore %s, so a command's `git add -A` would track it, and "
                    "your next `git commit -a` would take its secrets; add it to .gitignore",
                    path);
            }
        }
    }
    strings_free(&found);
    strings_free(&tracked);
    strings_free(&unignored);
    return known;
}

static bool is_near(const char *path)
{
    unsigned depth = 0;
    for (const char *slash = NULL; (slash = strchr(path, '/')) != NULL; path = slash + 1) {
        if (path[0] == '.' || ++depth > to_hide.depth) {
            return false;
        }
    }
    return true;
}

static bool is_exposed(const char *root, const char *path, const struct policy *policy)
{
    return kind_has_file(root, path) && verdict_on_path(policy, root, path, false) == NULL;
}

static void warn_of_far(const char *root, const struct policy *policy)
{
    struct strings found = {0};
    if (!search(AT_FDCWD, root, "", to_warn_of, &found)) {
        log_warning(
            "%s: cannot look for .env files that stay readable: %s; run `sonbal init` again", root,
            strerror(errno));
    }
    size_t count = 0;
    for (size_t index = 0; index < found.count; index++) {
        const char *const path = found.items[index];
        if (!is_near(path) && is_exposed(root, path, policy) && ++count <= WARNINGS_MAX) {
            log_warning("commands can read %s, which is in a dot folder or over %u folders down; "
                        "if it holds secrets, add it to an fs_read deny rule in " PROJECT_FOLDER
                        "/sandbox.json",
                        path, to_hide.depth);
        }
    }
    if (count > WARNINGS_MAX || found.count > to_warn_of.paths_max) {
        log_warning("there are more .env files than these; deny their folders, and run `sonbal "
                    "init` again to see the rest");
    }
    strings_free(&found);
}

void dotenv_warn_of_exposed(const char *root, const struct strings *paths,
                            const struct policy *policy)
{
    for (size_t index = 0; index < paths->count; index++) {
        if (is_exposed(root, paths->items[index], policy)) {
            log_warning("commands can read %s; to hide it, add it to an fs_read deny rule "
                        "in " PROJECT_FOLDER "/sandbox.json",
                        paths->items[index]);
        }
    }
    warn_of_far(root, policy);
}
