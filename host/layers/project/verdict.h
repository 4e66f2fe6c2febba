/* What a project's rules say about a command or a path. Pure. */
#ifndef HOST_LAYERS_PROJECT_VERDICT_H
#define HOST_LAYERS_PROJECT_VERDICT_H

#include "host/layers/project/rules.h"
#include "host/layers/sandbox/policy.h"
#include "runtime/task/task.h"

/* Returns NULL if the command may run; otherwise why not, naming the rule and its file, which the
 * caller frees. */
char *verdict_on_command(const struct rules *rules, const struct strings *arguments,
                         enum resolution resolution);

/* Adds each of the rules' warn_patterns that is part of the arguments, joined by spaces. */
void verdict_warnings(const struct rules *rules, const struct strings *arguments,
                      struct strings *patterns);

/* The sandbox's rule that denies a file tool `path`, which is relative to `root`, or NULL. It goes
 * by the spelling, so that a refusal can name the rule. The sandbox itself does the enforcing. */
const struct policy_rule *verdict_on_path(const struct policy *policy, const char *root,
                                          const char *path, bool writing);

#endif
