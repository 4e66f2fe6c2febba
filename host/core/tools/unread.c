#include "host/core/tools/unread.h"

#include <stdatomic.h>

static atomic_ptrdiff_t unread_bytes;

void unread_count(ptrdiff_t change)
{
    unread_bytes += change;
}

size_t unread_budget(size_t wanted, bool repeatable)
{
    const bool limited = unread_bytes >= (repeatable ? UNREAD_LIMITS_READS : UNREAD_LIMITS_ALL);
    return limited && wanted > UNREAD_BUDGET ? UNREAD_BUDGET : wanted;
}

bool unread_refuses_calls(void)
{
    return unread_bytes >= UNREAD_REFUSES_CALLS;
}
