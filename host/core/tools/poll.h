/* The parts of poll_process, for the tools that answer as it does. */
#ifndef HOST_CORE_TOOLS_POLL_H
#define HOST_CORE_TOOLS_POLL_H

#include "host/core/tools/cursor.h"
#include "host/core/tools/tool.h"
#include "host/core/work/job.h"

enum { POLL_WAIT_MS_MAX = 50000 };

/* The last is for a tool that does its own waiting. */
enum wait_for { WAIT_FOR_OUTPUT, WAIT_FOR_EXIT, WAIT_FOR_GOAL };

enum poll_match { POLL_MATCH_NOT_ASKED, POLL_MATCH_MISSED, POLL_MATCH_FOUND };

struct poll {
    struct budget_draft draft;
    struct call *call;
    struct job *job;
    struct cursor cursor;
    uint64_t tail_bytes; /* UINT64_MAX if it is absent. */
    size_t limit;
    uint64_t wait_ms;
    enum wait_for wait_for;
    enum poll_match match;
    const char *note;     /* A literal for the result, or NULL. */
    bool cut_by_deadline; /* The call's deadline leaves less time than wait_ms. */
    bool is_cancelled;
};

extern const struct field fields_of_poll[];

/* Fills in a poll from whichever of poll_process's arguments the call has. Returns false after
 * taking care of the call, if its job or cursor is wrong. */
bool poll_read(struct call *call, struct poll *poll);

/* Each copies the poll, and answers its call: after the wait that it asks for, or with none. */
void poll_serve(const struct poll *poll);
void poll_answer(const struct poll *poll);

#endif
