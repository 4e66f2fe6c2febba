/* Which hosts a sandbox may reach. Every function here is pure. */
#ifndef RUNTIME_EGRESS_RULES_H
#define RUNTIME_EGRESS_RULES_H

#include "runtime/egress/upstream.h"

/* The ports of an allow rule that names none. */
extern const uint16_t web_ports[2];

enum host_effect { HOSTNAME_DENY, HOSTNAME_ALLOW, HOSTNAME_ASK };

struct host_rule {
    enum host_effect effect;
    bool is_wildcard;        /* Then the pattern's host is the suffix. */
    struct endpoint pattern; /* Port 0 is web_ports in an allow, and otherwise any port. */
    char *origin;            /* Where it was written, for a refusal to name. */
    bool is_answer; /* An allow that the user gave as a yes. It also holds where a rule asks. */
};

/* A zeroed one allows nothing. Whoever fills it bounds the number of rules. */
struct hostname_rules {
    struct host_rule *items; /* The first that matches decides. */
    size_t count;
    struct upstream upstream; /* How the allowed hosts are reached. */
    bool common_dependencies; /* Whether the built-in list follows them. */
    bool everything;          /* Whether all else is allowed, private addresses too. */
    bool asks_unlisted;       /* Whether the user is asked about all else. */
    char *allow_options;      /* Optional: what ends a `sonbal allow` line for these rules. */
};

/* Appends a rule for HOST or *.SUFFIX, with an optional :PORT. Returns NULL, or static text that
 * says what is wrong with the pattern and what to do. */
const char *hostname_rules_add(struct hostname_rules *rules, const char *pattern,
                               enum host_effect effect, const char *origin);

/* A target that the rule matches, on `port` unless the rule names one. For a wildcard it has a name
 * that only a wildcard can match. */
struct endpoint host_rule_example(const struct host_rule *rule, uint16_t port);

struct hostname_rules hostname_rules_copy(const struct hostname_rules *rules);
void hostname_rules_free(struct hostname_rules *rules);

enum host_verdict {
    HOST_ALLOWED,
    HOST_UNLISTED, /* No rule matches. */
    HOST_DENIED,   /* A deny rule matches first. */
    HOST_INTERNAL, /* Only a wildcard or the list allows the name, and its address is not public. */
    HOST_ASKS,     /* It is for the user to say. */
};

struct host_ruling {
    enum host_verdict verdict;
    const char *origin;        /* With HOST_DENIED, that rule's. It lasts as long as the rules. */
    const char *allow_options; /* The rules' own, or NULL. */
};

/* Decides before any lookup, so that a refused name never reaches a name server. `address` is NULL
 * for that, and the call is repeated with each address that the target turns out to have. */
struct host_ruling hostname_rules_judge(const struct hostname_rules *rules,
                                        const struct endpoint *target,
                                        const struct address *address);

/* The same for an address that a lookup found. One of this machine's own is never public. */
struct host_ruling hostname_rules_judge_found(const struct hostname_rules *rules,
                                              const struct endpoint *target,
                                              const struct address *address, bool is_own);

/* Whether a program that asks for `target` means the machine that it runs on. */
bool host_is_local(const struct endpoint *target);

/* The built-in list of COMMON_DEPENDENCIES: names and *.suffixes, ending with NULL. */
extern const char *const common_dependencies[];

#endif
