/* The sandbox settings in force for one root. */
#ifndef HOST_LAYERS_SANDBOX_POLICY_H
#define HOST_LAYERS_SANDBOX_POLICY_H

#include "runtime/egress/network.h"

/* From the tightest to the loosest. */
enum network_access { NETWORK_BLOCKED, NETWORK_DEPENDENCIES, NETWORK_ALLOWED };

enum capability { CAPABILITY_NETWORK, CAPABILITY_READ, CAPABILITY_WRITE };

/* Each value as sandbox.json spells it. Both end with NULL. */
extern const char *const network_access_names[];
extern const char *const capability_names[];

/* One entry of a rule's `match`. */
struct policy_rule {
    enum capability capability;
    bool allow;
    char *match;               /* In a policy, a path is absolute. */
    char *source;              /* FILE:LINE */
    struct strings exceptions; /* Patterns of what a deny rule for paths leaves alone. */
    bool is_starter; /* In a file: it has the form in which `sonbal init` has written dotenv files.
                      */
    bool asks;       /* A rule for hosts that neither allows nor denies: the user is asked. */
    bool is_answer;  /* An allow that no file has, but the user's yes. */
};

struct policy_rules {
    struct policy_rule *items;
    size_t count;
};

struct policy {
    bool enabled;
    bool mcp_sandboxing;
    bool run_if_unavailable;
    enum network_access network;
    char *network_source; /* FILE:LINE, or NULL if no file chose the mode. */
    bool asks_unlisted;
    char *unlisted_source; /* FILE:LINE, or NULL if no file has "unlistedHosts". */
    char *bubblewrap;      /* NULL for the system's. */
    struct upstream upstream;
    struct policy_rules rules;
    struct port_list published;
    struct strings shown_secrets; /* Absolute patterns. */
    char *problem; /* Why the files, though each is valid, cannot be applied together; or NULL. */
    struct strings warnings;           /* What the files say that has no effect. */
    struct strings missing_workspaces; /* Entries of `workspaces` that name no folder. */
};

/* Whether a rule for paths covers the absolute `path`, by its spelling alone. */
bool policy_rule_covers(const struct policy_rule *rule, const char *path);

/* The first rule with this capability and effect that covers `path` in that way, or NULL. */
const struct policy_rule *policy_find_rule(const struct policy *policy, enum capability capability,
                                           bool allow, const char *path);

/* As sandbox.json spells it. */
const char *policy_rule_effect(const struct policy_rule *rule);

/* Appends a copy of the rule. */
void policy_rules_add(struct policy_rules *rules, const struct policy_rule *rule);
void policy_rules_free(struct policy_rules *rules);

/* Whether commands get a network namespace of their own, whose only way out is the proxy. */
bool policy_isolates_network(const struct policy *policy);

/* Its mode and network rules, as the proxy takes them. The caller frees them. */
struct hostname_rules policy_hostname_rules(const struct policy *policy);

void policy_free(struct policy *policy);

#endif
