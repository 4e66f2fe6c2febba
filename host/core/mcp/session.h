/* The sessions of one client context. A session scopes request ids and remembers a revision. It
 * grants nothing, so losing one costs its client only a new `initialize`. */
#ifndef HOST_CORE_MCP_SESSION_H
#define HOST_CORE_MCP_SESSION_H

#include "host/core/mcp/revision.h"
#include "host/core/work/origin.h"
#include "runtime/base/secret.h"

#include <stdint.h>
#include <sys/queue.h>

enum { SESSIONS_MAX = 1024, SESSION_IDLE_MS = 24 * 60 * 60 * 1000 };

struct session {
    struct secret issued;
    char *adopted; /* Instead of that, an id that an earlier server issued. */
    uint64_t serial;
    enum revision revision;
    struct origin_name client; /* As its initialize gave it. */
    bool shows_forms;          /* That declared elicitation. */
    uint64_t used_ms;
    TAILQ_ENTRY(session) link;
};

struct sessions {
    TAILQ_HEAD(session_list, session) latest_first;
    unsigned count;
    uint64_t last_serial;
};

void sessions_open(struct sessions *sessions);
void sessions_close(struct sessions *sessions);

/* Adds a session with a new id, or with `adopted`. A full table loses its idlest. */
struct session *session_add(struct sessions *sessions, const char *adopted, enum revision revision,
                            uint64_t now_ms);

/* Gives NULL for one that is unknown or has been idle for too long. */
struct session *session_find(struct sessions *sessions, const char *id, uint64_t now_ms);

void session_remove(struct sessions *sessions, struct session *session);

#endif
