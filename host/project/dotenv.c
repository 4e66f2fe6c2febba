#include "host/project/dotenv.h"

#include "host/project/kind.h"
#include "host/project/project.h"
#include "host/project/verdict.h"
#include "host/work/foreground.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/shared.h"
#include "runtime/files/guard.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { GIT_MS = 30 * 1000, DOTENVS_MAX = 64, DEPTH_MAX = 2 };

/* Some keep a virtual environment in a folder of such a name. */
static bool is_folder(int parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

static bool is_worth_entering(const struct dirent *entry)
{
    return (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && entry->d_name[0] != '.' &&
           strcmp(entry->d_name, "node_modules") != 0;
}

/* A pattern for all of .env.* would hide the templates too, which git usually tracks. This stops
 * at one path over the limit. Returns false and sets errno. */
static bool search(int parent, const char *name, const char *prefix, unsigned depth,
                   struct strings *paths)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *const folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (folder == NULL) {
        io_close(&descriptor);
        return shared_is_out_of_reach(errno);
    }
    int error = 0;
    while (error == 0 && paths->count <= DOTENVS_MAX) {
        errno = 0;
        const struct dirent *const entry = readdir(folder);
        if (entry == NULL) {
            error = errno;
            break;
        }
        const bool enters = depth > 0 && is_worth_entering(entry);
        char *const path = text_format("%s%s%s", prefix, entry->d_name, enters ? "/" : "");
        if (enters) {
            error = search(descriptor, entry->d_name, path, depth - 1, paths) ? 0 : errno;
        } else if (guard_is_dotenv(entry->d_name) && !is_folder(descriptor, entry->d_name) &&
                   !strings_contain(paths, path)) {
            strings_add(paths, path);
        }
        free(path);
    }
    closedir(folder);
    errno = error;
    return error == 0;
}

static bool find_all(const char *root, struct strings *paths)
{
    char *const plain = text_format("%s/.env", root);
    if (!is_folder(AT_FDCWD, plain)) {
        strings_add(paths, ".env");
    }
    strings_add(paths, ".env.local");
    /* The nearest come first, in case there are too many. */
    bool searched = true;
    for (unsigned depth = 0; searched && depth <= DEPTH_MAX; depth++) {
        searched = search(AT_FDCWD, root, "", depth, paths);
    }
    if (!searched) {
        log_error("%s: cannot look for .env files: %s; run `sonbal init` again", root,
                  strerror(errno));
    }
    free(plain);
    return searched;
}

/* A repository's settings can make git run anything, so it is asked inside the sandbox. Where
 * there is no git or no repository, there are no paths. Returns false after logging. */
static bool ask_git(struct workspace *workspace, const char *which, const char *how,
                    struct strings *paths)
{
    const char *const command[] = {
        "git", "-c", "safe.directory=*",      "ls-files", "-z", which,
        how,   "--", ":(icase,glob)**/.env*", NULL,
    };
    struct work *const work = foreground_create("init", command, GIT_MS);
    foreground_run(work, workspace, FOREGROUND_CAPTURE);
    const struct bytes output = buffer_bytes(&work->captures[STREAM_OUTPUT].head);
    for (size_t at = 0; at < output.length; at += strlen(output.data + at) + 1) {
        strings_add(paths, output.data + at);
    }
    const struct ending *const ending = &work->ending;
    const bool asked = !work_was_refused(work) &&
                       (ending->kind == ENDING_EXITED || ending->kind == ENDING_TIMED_OUT ||
                        (ending->kind == ENDING_LAUNCH_FAILED && ending->stage == LAUNCH_RESOLVE &&
                         shared_is_out_of_reach(ending->code)));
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
    const bool known = find_all(workspace->root.path, &found) &&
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

void dotenv_warn_of_exposed(const char *root, const struct strings *paths,
                            const struct policy *policy)
{
    for (size_t index = 0; index < paths->count; index++) {
        const char *const path = paths->items[index];
        if (kind_has_file(root, path) && verdict_on_path(policy, root, path, false) == NULL) {
            log_warning("commands can read %s; to hide it, add it to an fs_read deny rule "
                        "in " PROJECT_FOLDER "/sandbox.json",
                        path);
        }
    }
}
