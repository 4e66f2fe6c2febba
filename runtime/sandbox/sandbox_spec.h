/* What the server tells a root's launcher about the sandbox that a task runs in. */
#ifndef RUNTIME_SANDBOX_SANDBOX_SPEC_H
#define RUNTIME_SANDBOX_SANDBOX_SPEC_H

#include "runtime/base/buffer.h"

enum { MOUNT_RULES_BYTES_MAX = 1024 * 1024 };

/* Each is the first byte of its rule, and an absolute path follows. */
enum mount_rule_kind {
    MOUNT_RULE_READ = 'r',
    MOUNT_RULE_WRITE = 'w',
    /* These three are patterns, with `*`, `?` and `**`. */
    MOUNT_RULE_DENY_READ = 'R',
    MOUNT_RULE_DENY_WRITE = 'W',
    MOUNT_RULE_EXCEPT = 'e', /* What the next denial leaves alone. */
    MOUNT_RULE_SHOW = 'S',   /* A pattern too: files with a secret's name that stay visible. */
    MOUNT_RULE_ALIAS =
        'a',              /* Another name of the root. Its links are shown while they lead there. */
    MOUNT_RULE_OWN = 'o', /* A folder of Sonbal's, which commands must not be the ones to make. */
    MOUNT_RULE_PROJECT = 'p',    /* A .sonbal folder, which may be missing. */
    MOUNT_RULE_BUBBLEWRAP = 'b', /* In place of the system's. */
    MOUNT_RULE_EXECUTABLE = 'x', /* Where the running image is to be. */
    MOUNT_RULE_HOMES = 'H',      /* See homes.h. */
    MOUNT_RULE_GIT = 'g',        /* A file of settings that the user's git reads everywhere. */
    MOUNT_RULE_SOURCE = 's',     /* What the next rule, which is one of the next three, shows. */
    MOUNT_RULE_HOME = 'h',
    MOUNT_RULE_PRIVATE = 'v',
    MOUNT_RULE_SHARED = 't',
};

struct sandbox_spec {
    struct strings mount_rules;
    bool has_host_network;
};

void sandbox_spec_add(struct sandbox_spec *sandbox_spec, enum mount_rule_kind kind,
                      const char *path);

/* The path of each rule of one kind. The caller frees the list. */
struct strings sandbox_spec_paths(const struct sandbox_spec *sandbox_spec,
                                  enum mount_rule_kind kind);

#endif
