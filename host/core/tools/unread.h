/* The memory that replies hold, in all connectors together, until their clients read them.
 *
 * As it grows, results get smaller, so that a client that does read is still served. Output that
 * can be fetched again is limited first, and a command's only result later. At the last limit no
 * tool is started. */
#ifndef HOST_CORE_TOOLS_UNREAD_H
#define HOST_CORE_TOOLS_UNREAD_H

#include <stdbool.h>
#include <stddef.h>

enum {
    UNREAD_LIMITS_READS = 16 * 1024 * 1024,
    UNREAD_LIMITS_ALL = 32 * 1024 * 1024,
    UNREAD_REFUSES_CALLS = 64 * 1024 * 1024,
    /* A limited result's budget, in the sense of host/core/work/budget.h. */
    UNREAD_BUDGET = 8 * 1024,
};

/* Adds to the count, or takes from it. Any thread. */
void unread_count(ptrdiff_t change);

/* The budget for a result that is made now. `repeatable` means that the client loses nothing by a
 * small one, because it can ask for the rest. */
size_t unread_budget(size_t wanted, bool repeatable);

bool unread_refuses_calls(void);

#endif
