#include "host/layers/host_tools/git/plan.h"

#include "host/layers/host_tools/git/dependencies.h"
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/grants/program.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

static char *plan_remote(const char *root, struct git_permits *permits,
                         const struct strings *arguments, struct strings *helper, char **program)
{
    const char *const name = arguments->count == 2 ? arguments->items[0] : "REMOTE";
    const struct git_remote *const remote = git_permits_find(permits, name);
    if (remote == NULL || arguments->count != 2) {
        return text_format("the user has not allowed this remote; the user can run `sonbal allow "
                           "--git %.80s`",
                           name);
    }
    char *problem = dependencies_check(&remote->dependencies, root);
    *program = problem == NULL ? program_find("git", root, &problem) : NULL;
    if (*program != NULL) {
        strings_add(helper, GIT_HELPER_FLAG);
        strings_take(helper, git_permits_folder(root));
        strings_extend(helper, arguments);
    }
    return problem;
}

/* The caller names the key that git asked for. A path can be another inside, so its last part
 * counts. */
static char *plan_signature(const char *root, const struct git_signer *signer,
                            const struct strings *arguments, struct strings *helper, char **program)
{
    if (signer->format == NULL) {
        return memory_copy_text("the user has not allowed signing; the user can run `sonbal allow "
                                "--sign`");
    }
    if (arguments->count != 1 ||
        strcmp(path_last_name(arguments->items[0]), path_last_name(signer->key)) != 0) {
        return text_format("the host signs only with the key %s; name no other, or have the user "
                           "change user.signingKey outside and run `sonbal allow --sign` again",
                           signer->key);
    }
    *program = memory_copy_text(signer->program);
    strings_add_all(helper, (const char *[]){GIT_SIGNER_FLAG, signer->format, signer->key, NULL});
    return dependencies_check_signer(signer, root);
}

char *git_plan_call(const char *root, const char *name, const struct strings *arguments,
                    struct strings *helper, char **program)
{
    struct git_permits permits = {0};
    char *problem = git_permits_in_force(root, &permits);
    if (problem == NULL) {
        problem = strcmp(name, GIT_REMOTE_SHIM) == 0
                      ? plan_remote(root, &permits, arguments, helper, program)
                      : plan_signature(root, &permits.signer, arguments, helper, program);
    }
    git_permits_free(&permits);
    return problem;
}
