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

/* The way to a keeper that is not the server's child, and that serves one task. Embedded in
 * whatever has such keepers started, which sets the three functions. */
struct keeper_route {
    /* Has a keeper take `socket`, on which the task waits. Returns false and sets errno. */
    bool (*connect)(struct keeper_route *route, const struct task *task);
    /* The keeper does not answer. Its tree must be ended, and pool_report_for called. */
    void (*on_silence)(struct keeper_route *route);
    /* The loan has ended. */
    void (*on_returned)(struct keeper_route *route);

    struct keeper *keeper;
    int socket; /* The keeper's end. The pool holds it open, so that an unread task is not lost. */
};

/* Makes this process a non-dumpable reaper, with room for every slot's descriptors. Returns false
 * and sets errno if the kernel does not allow that. */
bool pool_open(void);

/* Sends the task's `task_message` along its route, or to an idle keeper or a new one. Returns NULL
 * and sets errno if none can be had. Nothing is called back before it returns. The descriptors stay
 * the caller's. */
struct keeper *pool_lend(struct keeper_user *user, const struct task *task,
                         struct bytes task_message, const struct descriptors *descriptors);

/* Asks a lent keeper to end its tree. */
void pool_cancel(struct keeper *keeper);

/* Kills a lent keeper that no longer answers. Its user gets on_lost before this returns. */
void pool_dismiss(struct keeper *keeper);

/* Whether no keeper has read any of the task message on this route. */
bool pool_task_is_unread(const struct keeper_route *route);

/* Ends the loan of a route's keeper that is gone, with its own last report or else with this. */
void pool_report_for(struct keeper_route *route, const struct ending *ending);

/* Sends away the idle keepers, and calls `closed` once every keeper has been reaped. */
void pool_close(void (*closed)(void));

#endif
