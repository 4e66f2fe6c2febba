/* What the functions of the host API use to check a connector's calls, and to report misuse. */
#ifndef HOST_CORE_CONNECTORS_MISUSE_H
#define HOST_CORE_CONNECTORS_MISUSE_H

#include "host/core/connectors/connector.h"

/* Whether it is between the entry of start and the return of destroy. Any thread. */
bool connector_is_live(const struct connector *connector);

/* The connector that was given this table. */
struct connector *connector_of(const struct sonbal_host *host);

/* Logs and counts a broken rule, and returns `result`. Any thread. */
enum sonbal_result connector_breach(struct connector *connector, enum sonbal_result result,
                                    const char *function, const char *problem);

/* Records that the calling thread is the loop thread. */
void connector_note_loop_thread(void);

/* Whether the caller is on the loop thread. */
bool connector_on_loop_thread(void);

#endif
