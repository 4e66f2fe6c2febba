/* What the server tells a keeper about the sandbox that a task runs in. */
#ifndef RUNTIME_TASK_SANDBOX_SPEC_H
#define RUNTIME_TASK_SANDBOX_SPEC_H

#include "runtime/base/buffer.h"

/* Each is the first byte of its term, and an absolute path follows. */
enum mount_rule_kind {
    MOUNT_RULE_READ = 'r',
    MOUNT_RULE_WRITE = 'w',
    /* In these two, `*` and `?` match within one name. */
    MOUNT_RULE_DENY_READ = 'R',
    MOUNT_RULE_DENY_WRITE = 'W',
    MOUNT_RULE_OWN = 'o', /* A folder of Sonbal's, which commands must not be the ones to make. */
    MOUNT_RULE_PROJECT = 'p',    /* A .sonbal folder, which may be missing. */
    MOUNT_RULE_BUBBLEWRAP = 'b', /* In place of the system's. */
    MOUNT_RULE_EXECUTABLE = 'x', /* Where the running image is to be. */
    MOUNT_RULE_HOMES = 'H',      /* See homes.h. Only a probe may lack it. */
    MOUNT_RULE_SOURCE = 's',     /* What the next term, which is one of the last two, shows. */
    MOUNT_RULE_HOME = 'h',
    MOUNT_RULE_SHARED = 't',
};

/* The order is the one in which they are joined. */
enum namespace_kind { NAMESPACE_USER, NAMESPACE_MOUNT, NAMESPACE_NETWORK, NAMESPACE_COUNT };

struct sandbox_spec {
    struct strings mount_rules;
    /* Borrowed from a space. With none, the task makes a space; with two, it has the host's
     * network. */
    int namespaces[NAMESPACE_COUNT];
    size_t namespace_count;
};

void sandbox_spec_add(struct sandbox_spec *sandbox_spec, enum mount_rule_kind kind,
                      const char *path);

/* The path of each term of one kind. The caller frees the list. */
struct strings sandbox_spec_paths(const struct sandbox_spec *sandbox_spec,
                                  enum mount_rule_kind kind);

#endif
