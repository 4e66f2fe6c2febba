#include "host/cli/init/ask_offer.h"

#include "host/cli/arguments/project.h"
#include "host/layers/project/rules.h"

bool ask_offer(const struct setup *setup)
{
    char *problem = NULL;
    struct reload_file *const file = rules_open(setup->root, &problem);
    if (file == NULL) {
        return project_check(problem);
    }
    const bool has_shell = rules_in(file)->has_shell;
    reload_close(file);
    const struct policy *const policy = setup_policy(setup);
    /* A value that is written anywhere, "deny" too, is the user's decision. */
    if (policy == NULL || !has_shell || policy->unlisted_source != NULL ||
        policy->network == NETWORK_ALLOWED) {
        return policy != NULL;
    }
    struct offer offer = {.entry = json_pack("{s:s}", "unlistedHosts", "ask")};
    strings_add(&offer.lines, "ask you when they need another host, in place of being refused "
                              "(\"unlistedHosts\": \"ask\")");
    return setup_offer(setup, offer);
}
