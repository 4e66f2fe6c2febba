/* `job_limits` in sonbal.json, and the two of them that a project's rules can lower. */
#ifndef HOST_BASE_CONFIG_JOB_LIMITS_H
#define HOST_BASE_CONFIG_JOB_LIMITS_H

#include "host/base/config/document.h"

/* As a file gives them. Each is 0 for no limit, and at most one of the first two is set. */
struct size_limits {
    uint64_t memory_bytes;
    uint64_t memory_percent;
    uint64_t processes;
};

struct job_limits {
    struct size_limits size;
    bool processes_chosen; /* The file names `processes`, so it is not the default. */
    uint64_t cpu_percent;
    uint64_t timeout_ms;
};

/* Reads a number of bytes, or a text such as "4G", up to 1024T. Returns false for anything else. */
bool size_parse(const json_t *value, uint64_t *bytes);

/* Reads `memory` and `processes` from `object`, which may be NULL. One that is absent is left
 * alone. Returns false after a fault. */
bool size_limits_read(struct document *document, const json_t *object, struct size_limits *limits);

/* Reads `job_limits`, and gives its default to each that is absent. Returns false after a fault. */
bool job_limits_read(struct document *document, struct job_limits *limits);

/* The timeout of a command that asks for `wanted_ms`, or with 0 for as long as it may have. */
uint64_t job_limits_timeout(const struct job_limits *limits, uint64_t wanted_ms);

#endif
