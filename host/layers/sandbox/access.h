/* One thing that the user can open to a root's commands: a host, a path or a published port. */
#ifndef HOST_LAYERS_SANDBOX_ACCESS_H
#define HOST_LAYERS_SANDBOX_ACCESS_H

#include "host/layers/sandbox/policy.h"

enum access_kind { ACCESS_HOST, ACCESS_READ, ACCESS_WRITE, ACCESS_PORT, ACCESS_KIND_COUNT };

/* "host", "read", "write" and "port". */
extern const char *const access_kind_names[ACCESS_KIND_COUNT];

struct access {
    enum access_kind kind;
    char *value;          /* As a rule spells it. A path is absolute. */
    char *real;           /* Where a path leads; NULL for the other kinds. */
    struct strings links; /* The symbolic links on the way there. */
    uint16_t port;        /* Of ACCESS_PORT. */
};

/* The `sonbal allow` line that opens `value` to the project at `root`, quoted so that the user can
 * paste it into a shell in any folder. The caller frees it. */
char *access_command(enum access_kind kind, const char *value, const char *root);

/* The end of that line, which names the project. The caller frees it. */
char *access_command_options(const char *root);

/* Reads what the user or the model wrote; a relative path starts at `base`. Returns NULL, or why no
 * rule can say that, which the caller frees. Call access_free in either case. Blocks for a path. */
char *access_parse(struct access *access, enum access_kind kind, const char *text,
                   const char *base);

/* Returns NULL, or why no rule may open this, whatever the policy is. The caller frees it. Blocks
 * for a path. */
char *access_check(const struct access *access);

/* The same under a root's policy, as when a deny rule is in the way. `root` is "/" for the general
 * settings. It does not block. */
char *access_judge(const struct access *access, const struct policy *policy, const char *root);

/* The same for a port that cannot be opened on the host now. It does not block. */
char *access_try_port(const struct access *access, const struct policy *policy);

/* Whether the root's commands have it already. */
bool access_is_open(const struct access *access, const struct policy *policy, const char *root);

/* Whether having `wider` means having `access`. */
bool access_includes(const struct access *wider, const struct access *access);

/* The capability of the rule that opens a host or a path. */
enum capability access_capability(enum access_kind kind);

/* Says what commands can do with it, as in "connect to example.org". The caller frees the text. */
char *access_describe(const struct access *access);

struct access access_copy(const struct access *access);
void access_free(struct access *access);

#endif
