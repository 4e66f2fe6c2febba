/* Puts a finished draft in the place of an existing file, while other programs may be using it.
 *
 * A rename would lose the inode, and with it the file's watchers, owner, access list and
 * attributes. So the draft is exchanged with the file, the old inode is filled while it is out of
 * sight, and the two are exchanged back. The path shows a whole file at every moment.
 *
 * For that to hold after a power cut too, three things are synced: the draft before the path shows
 * it, the folder before the old inode is overwritten, and the old inode before it returns. */
#ifndef RUNTIME_FILES_SWAP_H
#define RUNTIME_FILES_SWAP_H

#include "runtime/files/replace.h"

enum { DRAFT_NAME_BYTES = 64 };

/* A file beside the old one that holds the new content, and is already on the disk. */
struct draft {
    char name[DRAFT_NAME_BYTES];
    int file;   /* Read-only, so that it can hold a lease against writers. */
    int folder; /* Open for reading, so that it can be synced; -1 if it may not be read. */
    struct bytes content;
    struct stat status;
    bool has_metadata; /* It has the old file's owner, group, access list and attributes. */
};

/* Tries for a lease on `file` for a short while, and sets `contended` if that took a wait. Returns
 * false and sets errno as inode_lease does. */
bool swap_await_lease(int file, bool *contended);

/* Does the swap for a replacement that is held, and fills in the answer. Whatever is then left
 * under the draft's name can be removed, unless the answer is FILE_CONFLICT. */
void swap_in(struct replacement *replacement, const struct draft *draft,
             struct file_answer *answer);

#endif
