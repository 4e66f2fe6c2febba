#include "host/core/connectors/misuse.h"

#include "runtime/base/log.h"

/* A connector that breaks a rule in a loop must not flood the log. */
enum { BREACHES_LOGGED = 20 };

static _Thread_local bool on_loop_thread;

void connector_note_loop_thread(void)
{
    on_loop_thread = true;
}

bool connector_on_loop_thread(void)
{
    return on_loop_thread;
}

struct connector *connector_of(const struct sonbal_host *host)
{
    return CONTAINER_OF(host, struct connector, host);
}

bool connector_is_live(const struct connector *connector)
{
    const enum connector_phase phase = connector->phase;
    return phase >= CONNECTOR_STARTING && phase <= CONNECTOR_STOPPED;
}

enum sonbal_result connector_breach(struct connector *connector, enum sonbal_result result,
                                    const char *function, const char *problem)
{
    if (atomic_fetch_add(&connector->breaches, 1) < BREACHES_LOGGED) {
        log_warning("%s: the connector misused %s: %s", connector->library.descriptor.name,
                    function, problem);
    }
    return result;
}
