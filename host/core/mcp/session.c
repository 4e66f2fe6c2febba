#include "host/core/mcp/session.h"

#include "runtime/base/memory.h"

#include <stdlib.h>
#include <string.h>

void sessions_open(struct sessions *sessions)
{
    *sessions = (struct sessions){0};
    TAILQ_INIT(&sessions->latest_first);
}

void session_remove(struct sessions *sessions, struct session *session)
{
    TAILQ_REMOVE(&sessions->latest_first, session, link);
    sessions->count--;
    free(session->adopted);
    free(session);
}

void sessions_close(struct sessions *sessions)
{
    struct session *next = NULL;
    for (struct session *each = TAILQ_FIRST(&sessions->latest_first); each != NULL; each = next) {
        next = TAILQ_NEXT(each, link);
        session_remove(sessions, each);
    }
}

struct session *session_add(struct sessions *sessions, const char *adopted, enum revision revision,
                            uint64_t now_ms)
{
    struct session *const session = memory_zeroed(sizeof *session);
    if (adopted != NULL) {
        session->adopted = memory_copy_text(adopted);
    } else {
        session->issued = secret_make("session_");
    }
    session->serial = ++sessions->last_serial;
    session->revision = revision;
    session->used_ms = now_ms;
    struct session *const idlest = TAILQ_LAST(&sessions->latest_first, session_list);
    TAILQ_INSERT_HEAD(&sessions->latest_first, session, link);
    if (++sessions->count > SESSIONS_MAX && idlest != NULL) {
        session_remove(sessions, idlest);
    }
    return session;
}

struct session *session_find(struct sessions *sessions, const char *id, uint64_t now_ms)
{
    struct session *session = NULL;
    TAILQ_FOREACH (session, &sessions->latest_first, link) {
        if (session->adopted != NULL ? strcmp(session->adopted, id) == 0
                                     : secret_matches(&session->issued, id)) {
            break;
        }
    }
    if (session == NULL) {
        return NULL;
    }
    if (now_ms - session->used_ms >= SESSION_IDLE_MS) {
        session_remove(sessions, session);
        return NULL;
    }
    session->used_ms = now_ms;
    TAILQ_REMOVE(&sessions->latest_first, session, link);
    TAILQ_INSERT_HEAD(&sessions->latest_first, session, link);
    return session;
}
