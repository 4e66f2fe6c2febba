#include "host/cli/init/repository.h"

#include "host/core/work/foreground.h"
#include "host/layers/project/kind.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"

#include <stdlib.h>
#include <string.h>

enum { GIT_MS = 30 * 1000, GIT_FATAL = 128, WARNINGS_MAX = 16 };

struct work *repository_run_git(struct workspace *workspace, const char *const *words)
{
    const char *const git[] = {"git", "-c", "safe.directory=*", NULL};
    struct work *const work = foreground_create("init", git, GIT_MS);
    strings_add_all(&work->arguments, words);
    foreground_run(work, workspace, FOREGROUND_CAPTURE);
    return work;
}

/* Some of the places that a .git file can name are opened, so git itself is asked. */
static bool git_finds_none(struct workspace *workspace)
{
    const char *const words[] = {"rev-parse", "--git-dir", NULL};
    struct work *const work = repository_run_git(workspace, words);
    const bool none = !work_was_refused(work) && work->ending.kind == ENDING_EXITED &&
                      work->ending.code == GIT_FATAL;
    work_release(work);
    return none;
}

bool repository_offer(const struct setup *setup)
{
    struct workspace *const workspace = setup->workspace;
    const char *const root = workspace->root.path;
    char *const top = path_nearest_with(root, ".git");
    if (top != NULL && strcmp(top, root) != 0) {
        log_warning("git will not work for commands, because the repository's top, %s, is outside "
                    "the sandbox; if they need it, run `sonbal init` there instead",
                    top);
    } else if (top != NULL && !kind_has_file(root, ".git/.") && git_finds_none(workspace)) {
        log_warning("git will not work for commands, because .git names a folder outside the "
                    "sandbox, as a submodule's does; if they need it, run `sonbal init` in the "
                    "repository that holds that folder");
    }
    free(top);
    return true;
}

bool repository_warn_of_secrets(const struct setup *setup)
{
    const char *const words[] = {
        "ls-files", "-z", "--recurse-submodules", "--", ":(icase,glob)**/.env*", NULL};
    struct work *const work = repository_run_git(setup->workspace, words);
    const struct bytes output = buffer_bytes(&work->captures[STREAM_OUTPUT].head);
    unsigned warnings = 0;
    for (size_t at = 0; at < output.length; at += strlen(output.data + at) + 1) {
        if (secret_kind_of_path(output.data + at) == SECRET_WHOLE && warnings++ < WARNINGS_MAX) {
            log_warning(
                "git tracks %s, so commands can read what was committed; if that has secrets, "
                "change them, and remove the file with `git rm --cached`",
                output.data + at);
        }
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
