/* Holds a caller's objects beside a mirror until the remote has accepted them. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_QUARANTINE_H
#define HOST_LAYERS_HOST_TOOLS_GIT_QUARANTINE_H

#include "runtime/base/buffer.h"

#include <uv.h>

struct quarantine {
    const char *folder;
    char *packs;
    struct strings files; /* In `packs`. */
    /* The push goes on while a thread waits for the disk. */
    uv_thread_t syncer;
    bool is_syncing;
    bool is_synced;
};

/* Makes the folder. Returns false after logging. quarantine_close follows either way. */
bool quarantine_open(struct quarantine *quarantine, const char *folder);

/* In between, each git that starts sees the folder's objects too, and writes its own there. */
void quarantine_enter(const struct quarantine *quarantine);
void quarantine_leave(void);

/* In between: stores the pack that comes on standard input. It fails, and git says why, unless
 * every object passes git's checks and points only to ones that the pack or the mirror has. */
bool quarantine_receive(struct quarantine *quarantine);

/* Leaves, and with `is_accepted` moves the pack into the mirror. If that fails, the mirror fetches
 * those objects when it needs them. */
void quarantine_close(struct quarantine *quarantine, bool is_accepted);

#endif
