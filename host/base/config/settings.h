/* sonbal.json, which is read once. */
#ifndef HOST_BASE_CONFIG_SETTINGS_H
#define HOST_BASE_CONFIG_SETTINGS_H

#include "host/base/config/document.h"
#include "host/base/config/history_options.h"
#include "host/base/config/job_limits.h"
#include "host/base/config/options.h"

struct settings {
    /* Kept for layers that read a key of their own when they open. */
    struct document document;
    unsigned max_work_slots;
    size_t result_budget; /* See host/core/work/budget.h. */
    struct job_limits job_limits;
    struct history_options history;
    bool any_root;
    struct strings allowed_roots; /* Real paths, as far as they existed at the start. */
    struct strings environment;   /* What every command starts with, as NAME=value. */
    bool event_log;
    struct host_tool_options host_tools;
    struct approval_options approvals;
};

/* Returns the fault, which stays valid, or NULL. Blocks. */
const char *settings_load(void);

struct settings *settings(void);

/* Sets or replaces a variable in a list of NAME=value. */
void environment_set(struct strings *environment, const char *name, const char *value);

/* Sets each NAME=value of `variables` in `environment`. */
void environment_apply(struct strings *environment, const struct strings *variables);

/* Sets `name` to the value that it has in this process, if any. Returns that value, or NULL. */
const char *environment_pass(struct strings *environment, const char *name);

/* Sets the user's name, home, language and time zone, which every command and host tool gets. */
void environment_set_basics(struct strings *environment);

/* Whether `name` is letters, digits and '_', and does not start with a digit. */
bool environment_name_is_valid(const char *name);

#endif
