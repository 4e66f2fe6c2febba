/* The paths that the next checkpoint has to look at, as the kernel announced them. Without a queue,
 * after an overflow, or while a folder cannot be watched, that is all of them. */
#ifndef HELPERS_HISTORY_PENDING_H
#define HELPERS_HISTORY_PENDING_H

#include <jansson.h>
#include <stdbool.h>

/* Flags for how closely to look at a path. */
enum {
    LOOK_REREAD = 1,  /* Read the file, whatever its times say. */
    LOOK_INSIDE = 2,  /* Look at all that is in the folder too. */
    LOOK_TOUCHED = 4, /* It is a folder that is left out, and something in it changed. */
};

/* Starts using a descriptor from changes_open. */
void pending_use_queue(int queue);
bool pending_has_queue(void);

/* Has changes to an open file, or to an open folder's entries, announced under `path`. */
void pending_watch(int file, const char *path);

/* Has any change in a folder that is left out announced as LOOK_TOUCHED, as far as watches last. */
void pending_watch_left_out(int folder, const char *path);

/* Has an entry that comes to the folder or leaves it make the queue readable, and nothing more. */
void pending_watch_for_wakeup(int folder);

/* Reads the queue. */
void pending_collect(void);

void pending_add(const char *path, unsigned looks);
void pending_add_all(void);
void pending_remove(const char *path);

/* The paths that may stand for a file with no name, which the kernel announces as #INODE. */
struct strings pending_list_unnamed(void);

bool pending_is_empty(void);

/* Returns an object with the flags of each path, and starts anew. `*all` says that every other path
 * must be looked at too. */
json_t *pending_take(bool *all);

/* Whether a name is that of a draft, which Sonbal fills and then renames. Those are not recorded.
 */
bool pending_name_is_draft(const char *name);

#endif
