/* How one run of sonbal-history gets at the store. Each returns false after a problem. */
#ifndef HELPERS_HISTORY_ACCESS_H
#define HELPERS_HISTORY_ACCESS_H

#include <stdbool.h>
#include <stdint.h>

/* Takes the lock. On a terminal it says so if that takes a while. */
bool access_lock(void);

/* Takes the lock, and records what has changed since the last checkpoint. */
bool access_for_writing(void);

/* Records what has changed if it can, and then starts a transaction that only reads, without the
 * lock. So a pager delays no server, and a full disk hides no history. */
bool access_for_reading(void);

#endif
