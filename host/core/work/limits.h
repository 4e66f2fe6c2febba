/* The layer that gives each command its limits, and its cgroup where there are cgroups. */
#ifndef HOST_CORE_WORK_LIMITS_H
#define HOST_CORE_WORK_LIMITS_H

#include "host/core/work/layer.h"

extern const struct layer limits_layer;

/* The limits of a command that no project's rules lower. The layer must be open. */
struct task_limits limits_configured(void);

/* Sets `cpu_ms`, `peak_memory_bytes` and `limit_exceeded` for a command that has ended. */
void limits_set_usage(const struct work *work, struct result *result);

/* Returns a size for a person to read, such as "512 MiB", which the caller frees. */
char *limits_format_size(uint64_t bytes);

#endif
