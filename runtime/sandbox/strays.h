/* Files that a command puts beside the project, where the user would look for them in vain. */
#ifndef RUNTIME_SANDBOX_STRAYS_H
#define RUNTIME_SANDBOX_STRAYS_H

#include "runtime/sandbox/layout.h"

#include <time.h>

/* In a finished layout, makes the private folders on the way to the root read-only. The home, /tmp
 * and the folders in the home that tools fill stay writable. */
void strays_close_folders(struct layout *layout, const char *root);

/* In process 1: adds a sentence to `note` about each of the others that has got new entries since
 * `start`, which is on CLOCK_REALTIME_COARSE. */
void strays_describe(const struct layout *layout, const char *root, struct timespec start,
                     struct buffer *note);

#endif
