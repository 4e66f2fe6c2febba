/* Holds a caller's objects beside a mirror until the remote has accepted them. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_QUARANTINE_H
#define HOST_LAYERS_HOST_TOOLS_GIT_QUARANTINE_H

#include <stdbool.h>

/* Each of these that can fail returns false after it, or git, has said why. */
bool quarantine_create(const char *folder);

/* In between, each git that starts sees the folder's objects too, and writes its own there. */
void quarantine_enter(const char *folder);
void quarantine_leave(void);

/* In between: stores the pack that comes on standard input. It fails unless every object passes
 * git's checks, and points only to ones that the pack or the mirror has. */
bool quarantine_receive(void);

/* Leaves, and moves the pack into the mirror. After a failure the mirror fetches those objects. */
void quarantine_release(const char *folder);

#endif
