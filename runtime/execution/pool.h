/* The server's keepers: started on demand, lent to one execution at a time, and reused. */
#ifndef RUNTIME_EXECUTION_POOL_H
#define RUNTIME_EXECUTION_POOL_H

#include "runtime/task/wire.h"

struct keeper;

/* Embedded in whatever borrows a keeper. The loan ends with a REPORT_ENDED or with on_swept. */
struct keeper_user {
    void (*on_report)(struct keeper_user *user, const struct report *report);
    /* The keeper was killed or stopped, and the server is ending what it left. */
    void (*on_lost)(struct keeper_user *user);
    /* After on_lost: nothing is left of the tree. `killed` processes were found. */
    void (*on_swept)(struct keeper_user *user, uint32_t killed);
};

/* Makes this process a non-dumpable reaper, with room for every slot's descriptors. Returns false
 * and sets errno if the kernel does not allow that. */
bool pool_open(void);

/* Sends `task_message` to an idle keeper or a new one. Returns NULL and sets errno if none can be
 * had. Nothing is called back before it returns. The descriptors stay the caller's. */
struct keeper *pool_lend(struct keeper_user *user, struct bytes task_message,
                         const struct descriptors *descriptors);

/* Asks a lent keeper to end its tree. */
void pool_cancel(struct keeper *keeper);

/* Kills a lent keeper that no longer answers. Its user gets on_lost before this returns. */
void pool_dismiss(struct keeper *keeper);

/* Sends away the idle keepers, and calls `closed` once every keeper has been reaped. */
void pool_close(void (*closed)(void));

#endif
