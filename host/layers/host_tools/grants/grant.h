/* Leave for a project, or for all projects, to run one program of the host. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_GRANT_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_GRANT_H

#include "host/base/config/document.h"

/* The one tool whose command line Sonbal understands. */
#define GH_NAME "gh"

enum {
    GRANT_NAME_MAX = 64,
    GRANT_LIST_MAX = 64, /* Patterns of one kind, or variables. */
    GRANT_PATTERN_MAX = 1024,
    GRANT_TIMEOUT_MS = 120 * 1000,
    GRANT_TIMEOUT_MS_MAX = 3600 * 1000,
};

enum grant_scope { GRANT_PROJECT, GRANT_GLOBAL, GRANT_BUILT_IN };

/* Owns its members. A zeroed one can be freed. */
struct grant {
    char *name;
    char *path;
    enum grant_scope scope;
    char *project; /* The real path, for GRANT_PROJECT. */
    struct strings allow;
    struct strings deny;
    struct strings pass_env;
    struct strings caller_env; /* The variables that a caller may set; see variables.h. */
    int64_t timeout_ms;
    bool ask;
};

struct grants {
    struct grant *items;
    size_t count;
};

void grant_free(struct grant *grant);

/* Each returns NULL, or the cause and the cure, which the caller frees. */
char *grant_check_name(const char *name);
char *grant_check(const struct grant *grant);

/* Whether a call that no allow pattern matches must ask. Any allow pattern implies that. */
bool grant_asks(const struct grant *grant);

/* Adds the deny patterns of `other` that the grant lacks. */
void grant_inherit_denials(struct grant *grant, const struct grant *other);

const char *grant_scope_name(enum grant_scope scope);

/* Whether it is for `root` or for all. */
bool grant_covers(const struct grant *grant, const char *root);

/* The stored form, as a new reference. NULL if some of its text is not UTF-8. */
json_t *grant_to_json(const struct grant *grant);

/* Returns false after recording a fault. Call grant_free in either case. */
bool grant_from_json(struct document *document, json_t *object, struct grant *grant);

/* Moves the grant to the end of the list, and leaves it zeroed. */
void grants_take(struct grants *grants, struct grant *grant);
struct grant *grants_find(const struct grants *grants, const char *name);

/* A new list of their stored forms. */
json_t *grants_to_json(const struct grants *grants);

void grants_free(struct grants *grants);

#endif
