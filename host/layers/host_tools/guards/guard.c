#include "host/layers/host_tools/guards/guard.h"

#include "host/layers/host_tools/grants/patterns.h"
#include "host/layers/host_tools/guards/gh.h"

#include <string.h>

static const struct verdict denials[] = {
    [DENIAL_NONE] = {VERDICT_RUN, NULL},
    [DENIAL_UNSURE] = {VERDICT_REFUSE,
                       "it has too many flags to tell whether a deny pattern of its "
                       "grant matches; write each value as --flag=value"},
    [DENIAL_WITHOUT_FLAGS] = {VERDICT_REFUSE, "a deny pattern of its grant matches once flags are "
                                              "set aside; `sonbal tools list` shows them"},
    [DENIAL_AS_WRITTEN] = {VERDICT_REFUSE, "a deny pattern of its grant matches; `sonbal tools "
                                           "list` shows them"},
};

struct verdict guards_judge(const struct grant *grant, const struct strings *arguments,
                            const struct host_tool_options *options, const char *gh_host)
{
    struct verdict verdict = {VERDICT_RUN, NULL};
    if (strcmp(grant->name, GH_NAME) == 0) {
        verdict = gh_judge(arguments, options->gh_pr_checkout, gh_host);
    } else if (guards_exposes_credential(grant->name, arguments)) {
        verdict = (struct verdict){VERDICT_REFUSE, guards_credential_reason};
    }
    const struct verdict denial = denials[patterns_deny(&grant->deny, grant->name, arguments)];
    verdict_raise(&verdict, denial.kind, denial.reason);
    if (verdict.kind >= VERDICT_ALWAYS_ASK) {
        return verdict;
    }
    if (patterns_allow(&grant->allow, arguments)) {
        return (struct verdict){VERDICT_RUN, NULL};
    }
    if (grant_asks(grant) || !options->auto_approve) {
        verdict_raise(&verdict, VERDICT_ASK, "no allow pattern of its grant matches");
    }
    return verdict;
}
