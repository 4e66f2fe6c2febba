/* How a root's store shows that something may be writing into the root on a client's behalf.
 *
 * Each writer has a shared lock on GIT_WRITERS_LOCK, and a file of its own whose name starts with
 * GIT_WRITER_PREFIX. That file's size is the root's mark until a launcher has looked at what was
 * written. Launchers keep theirs in runtime/sandbox/git_lock.h; a server uses the functions here.
 */
#ifndef RUNTIME_GIT_WRITERS_H
#define RUNTIME_GIT_WRITERS_H

#include "runtime/files/root.h"

#include <sys/types.h>

#define GIT_WRITERS_LOCK "lock"
#define GIT_WRITER_PREFIX "launcher-"

/* A size needs no room on the disk. A root that is made anew has another one. */
off_t git_writers_mark(const struct root *root);

/* Opens a file of the store, which it makes if need be; or gives -1. */
int git_writers_open(const char *store, const char *name);

/* It starts with -1 for both descriptors. */
struct git_writer {
    int shared;
    int own;
    char *path; /* Of `own`. */
};

/* Returns false and sets errno, to EWOULDBLOCK while a launcher is alone. These two block. */
bool git_writer_begin(struct git_writer *writer, const char *store, const struct root *root);

/* `is_settled` says that a launcher has looked since the last write. Otherwise the mark stays. */
void git_writer_end(struct git_writer *writer, bool is_settled);

void git_writer_free(struct git_writer *writer);

#endif
