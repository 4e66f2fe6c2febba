/* Replaces a file's content, so that its path always shows either all the old or all the new. */
#ifndef RUNTIME_FILES_REPLACE_H
#define RUNTIME_FILES_REPLACE_H

#include "runtime/files/resolved_path.h"

/* Who else had a file open at the end of a short wait for it to be closed. */
enum other_users {
    USERS_NONE, /* A lease now makes any newcomer wait. */
    USERS_READERS,
    USERS_WRITERS,
    USERS_UNKNOWN, /* The file is another user's, or its file system has no leases. */
};

struct replacement {
    struct resolved_path resolved;
    bool exists;
    struct stat old;
    int file;  /* The old file; -1 if there is none, or if it may not be read and is not held. */
    bool held; /* It has been opened for the swap, and `users` is set. */
    enum other_users users;
    bool swapped;   /* The swap has begun, so the path may have shown the new content. */
    bool contended; /* Another program was seen using the file during this call. */
};

/* Finds the call's file, checks it against the request, and opens it for reading if it may. With
 * `may_create` the file and its folders may be missing. Returns false after filling in the answer.
 * Call replace_end in either case. */
bool replace_begin(struct replacement *replacement, const struct file_call *call, int root,
                   bool may_create, struct file_answer *answer);

/* Makes `content` the file's, and fills in the answer. With `if_unchanged` it gives FILE_CHANGED if
 * another program has written the file since `old` was set. It blocks all signals, so that a
 * cancellation waits for the outcome; file_helper_run unblocks them. */
void replace_commit(struct replacement *replacement, struct bytes content, bool if_unchanged,
                    struct file_answer *answer);

void replace_end(struct replacement *replacement);

/* Call it once the answer has been sent. Freeing a draft's blocks takes a tenth of a small write.
 */
void replace_free_draft(void);

#endif
