/* A project's .sonbal/rules.json. */
#ifndef HOST_LAYERS_PROJECT_RULES_H
#define HOST_LAYERS_PROJECT_RULES_H

#include "host/base/config/job_limits.h"
#include "host/layers/sandbox/reload.h"

#define RULES_FILE ".sonbal/rules.json"

/* It follows the cure in each refusal that commands.shell would prevent. */
#define RULES_SHELL_ADVICE "`sonbal init --shell`, run by the user, allows any bash line"

enum { RULES_VERSION = 1, RULES_LIST_MAX = 4096 };

enum rules_list {
    RULES_ALLOWED,
    RULES_BLOCKED_ARGS,
    RULES_WARN_PATTERNS,
    RULES_EXTENSIONS,
    RULES_NAMES,
    RULES_LIST_COUNT,
};

enum rules_limit { RULES_READ_BYTES, RULES_WRITE_BYTES, RULES_OUTPUT_BYTES, RULES_LIMIT_COUNT };

/* Where a setting is in the file. */
struct rules_key {
    const char *section;
    const char *name;
};

extern const struct rules_key rules_shell_key;
extern const struct rules_key rules_list_keys[RULES_LIST_COUNT];
extern const struct rules_key rules_limit_keys[RULES_LIMIT_COUNT];
extern const int64_t rules_default_limits[RULES_LIMIT_COUNT];

/* Each source is FILE:LINE, or NULL if the file leaves that setting out. */
struct rules {
    struct reload_value value;
    bool has_shell; /* No list can bind a shell, so RULES_ALLOWED and RULES_BLOCKED_ARGS do not. */
    char *shell_source;
    struct strings lists[RULES_LIST_COUNT];
    char *list_sources[RULES_LIST_COUNT];
    int64_t limits[RULES_LIMIT_COUNT];
    char *limit_sources[RULES_LIMIT_COUNT];
    struct size_limits job_limits;
    char *job_limits_source;
    struct strings *commands; /* The words of each item of RULES_ALLOWED. */
};

/* Opens and reads the rules of the real path `root`. The caller closes the file. Gives NULL, and a
 * problem that the caller frees, if they are missing or bad. Blocks. */
struct reload_file *rules_open(const char *root, char **problem);

/* The rules in a file that rules_open gave. */
const struct rules *rules_in(const struct reload_file *file);

#endif
