/* Decides whether a call of a granted tool runs. These are pure functions. */
#ifndef HOST_LAYERS_HOST_TOOLS_GUARDS_GUARD_H
#define HOST_LAYERS_HOST_TOOLS_GUARDS_GUARD_H

#include "host/base/config/options.h"
#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/host_tools/guards/verdict.h"

/* `arguments` are those after the program's name; gh's aliases are already expanded. `gh_host` is
 * the server's GH_HOST, or NULL. The order is: built-in refusals, `deny`, what always asks,
 * `allow`, and then `auto_approve`. */
struct verdict guards_judge(const struct grant *grant, const struct strings *arguments,
                            const struct host_tool_options *options, const char *gh_host);

/* Whether the table of commands that print or move a credential has this one. */
bool guards_exposes_credential(const char *tool, const struct strings *arguments);

extern const char guards_credential_reason[];

#endif
