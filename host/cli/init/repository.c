#include "host/cli/init/repository.h"

#include "host/core/work/foreground.h"
#include "host/layers/project/toolchain.h"
#include "host/layers/user_settings/outer_repository.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_names.h"

#include <stdlib.h>
#include <string.h>

enum { GIT_MS = 30 * 1000, WARNINGS_MAX = 16 };

bool repository_offer(const struct setup *setup)
{
    const struct policy *const policy = setup_policy(setup);
    struct outer_repository repository = outer_repository_find(setup->root);
    struct offer offer = {0};
    struct strings closed = {0};
    if (policy != NULL && repository.top != NULL) {
        struct strings paths = outer_repository_openings(&repository, setup->root);
        const bool is_denied =
            policy_find_rule(policy, CAPABILITY_READ, false, paths.items[0]) != NULL;
        for (size_t index = 0; !is_denied && index < paths.count; index++) {
            strings_add_once(&closed, toolchain_has_rule(policy, paths.items[index])
                                          ? NULL
                                          : paths.items[index]);
        }
        strings_free(&paths);
    }
    if (closed.count > 0) {
        strings_take(&offer.lines,
                     text_format("read the git history in %s, which is outside this folder",
                                 repository.common));
        strings_add(&offer.lines,
                    "  That reveals every file ever committed to the whole repository, "
                    "in all folders and branches, secrets included.");
        strings_add(&offer.lines, "  They cannot commit, and do not see its hooks, its logins or "
                                  "other folders' working files.");
        offer_add_rule(&offer, "allow", &closed);
    }
    strings_free(&closed);
    outer_repository_free(&repository);
    return setup_offer(setup, offer) && policy != NULL;
}

bool repository_warn_of_secrets(const struct setup *setup)
{
    /* git runs in the sandbox, since a repository's settings can make it run anything. */
    const char *const words[] = {"git",
                                 "-c",
                                 "safe.directory=*",
                                 "ls-files",
                                 "-z",
                                 "--recurse-submodules",
                                 "--",
                                 ":(icase,glob)**/.env*",
                                 NULL};
    struct work *const work = foreground_create("init", words, GIT_MS);
    foreground_run(work, setup->workspace, FOREGROUND_CAPTURE);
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
