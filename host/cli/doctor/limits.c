#include "host/cli/doctor/checks.h"

#include "host/base/config/settings.h"
#include "host/core/work/limits.h"
#include "runtime/execution/cgroup.h"

#include <inttypes.h>
#include <stdlib.h>

static void append_count(struct buffer *text, uint64_t count, const char *unit, const char *if_none)
{
    if (count > 0) {
        buffer_printf(text, ", %" PRIu64 "%s", count, unit);
    } else {
        buffer_printf(text, ", %s", if_none);
    }
}

void check_job_limits(struct diagnosis *diagnosis)
{
    if (!diagnosis->core_open) {
        return;
    }
    const struct task_limits limits = limits_configured();
    struct buffer text = {0};
    char *const size = limits_format_size(limits.memory_bytes);
    buffer_printf(&text, "%s of memory", limits.memory_bytes > 0 ? size : "any amount");
    free(size);
    append_count(&text, limits.processes, " processes", "any number of processes");
    append_count(&text, limits.cpu_percent, "% of a CPU", "no cap on CPU");
    append_count(&text, settings()->job_limits.timeout_ms, " ms", "no timeout");
    if (cgroups_directory() != NULL) {
        buffer_printf(&text, "; enforced by a cgroup in %s", cgroups_directory());
    } else {
        buffer_printf(&text, "; enforced by the keeper's watch%s, as no cgroup is delegated here",
                      limits.cpu_percent > 0 ? ", which pauses a job to cap its CPU" : "");
    }
    diagnosis_report(diagnosis, "job limits", SONBAL_CHECK_OK, NULL, "%s", buffer_text(&text));
    buffer_free(&text);
}
