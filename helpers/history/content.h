/* Files' contents in the store, each once under its hash. Most are compressed in the database. A
 * few are *linked*: a hard link, or failing that a copy, in the folder `linked`. */
#ifndef HELPERS_HISTORY_CONTENT_H
#define HELPERS_HISTORY_CONTENT_H

#include "helpers/history/files.h"

/* What stands in for the hash of a file that is not read. */
struct hash content_fingerprint(const struct file_record *record);

/* Each sets the hash and the omission of `state`. content_keep_file reads `state->size` bytes at
 * most. */
void content_keep_bytes(struct bytes bytes, struct state *state);
void content_keep_file(int file, struct state *state);

/* Keeps one of git's packs as a linked content, and sets `state` in the same way. `by_client` says
 * that a client's command may have made it. */
void content_link_pack(int file, bool by_client, struct state *state);

/* Keeps, for a day and as a linked content, a file that undo is about to remove and that the store
 * had not kept. Returns false and sets errno. */
bool content_set_aside(int file, const struct hash *hash);

/* A set-aside file that an undo has put back shares its inode with the store's link, so a write to
 * it changes both. Forgets the content if that has happened: it is then like any file not kept. */
void content_forget_if_rewritten(const struct hash *hash);

bool content_is_kept(const struct hash *hash);

/* Frees the buffers that are reused from one file to the next. */
void content_release_memory(void);

/* Each fails with EBADMSG if the content is missing or does not match its hash. content_restore
 * makes the private file `name` in `folder`, and returns its descriptor, or -1. */
bool content_load(const struct hash *hash, struct buffer *bytes);
int content_restore(const struct hash *hash, int folder, const char *name);

#endif
