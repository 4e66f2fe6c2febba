/* Asks the kernel to announce changes to policy files, so that an idle server sleeps. */
#ifndef HOST_LAYERS_SANDBOX_POLICY_WATCH_H
#define HOST_LAYERS_SANDBOX_POLICY_WATCH_H

#include "runtime/base/buffer.h"

/* Embedded in whatever waits for policy_watch_add. */
struct policy_watch_observer {
    /* Once, perhaps before policy_watch_add returns. Unless `announced`, the files must be polled.
     */
    void (*on_added)(struct policy_watch_observer *observer, bool announced);
};

/* `changed` is called when any followed file may have changed. */
void policy_watch_open(void (*changed)(void));
void policy_watch_close(void);

/* Follows each path that exists, and the folder that holds it. Where that folder is missing, it
 * waits for the folder to appear. Takes the list. */
void policy_watch_add(struct strings paths, struct policy_watch_observer *observer);

#endif
