/* Keeps the store within its bound. It merges old steps before it drops any, and never drops a step
 * of a running server's session, so the state from before that server started can be restored.
 *
 * A *session* is the time from one server's start to the next. Each function here needs the lock
 * and a transaction. */
#ifndef HELPERS_HISTORY_RETENTION_H
#define HELPERS_HISTORY_RETENTION_H

#include "helpers/history/state.h"

/* A chunk's id is its content's id times this, plus its number. */
#define CHUNKS_MAX INT64_C(1048576)

/* Each kind may fill more of the bound than the one before. So large files cannot crowd out source
 * files, and a change can still be named when no content fits. */
enum room_kind { ROOM_LARGE_CONTENT, ROOM_SMALL_CONTENT, ROOM_ROW };

/* Starts a checkpoint. Steps of `oldest_session` and later ones will not be dropped. */
void retention_begin(int64_t oldest_session);

/* Returns whether `bytes` more may be stored. To make room it can merge and drop steps that were
 * there at retention_begin, and remove any content that no row names. */
bool retention_take_room(enum room_kind kind, uint64_t bytes);

/* Ends a checkpoint: bounds the number of steps, and now and then removes unused contents. */
void retention_finish(void);

/* Has the next retention_finish review the linked contents. */
void retention_note_link(void);

void retention_remove_chunks(int64_t content_id);

/* A linked content's path in the store's folder. The caller frees it. */
char *retention_linked_name(const struct hash *hash);

#endif
