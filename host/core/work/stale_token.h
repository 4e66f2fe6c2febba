/* Tells a client why its workspace token was refused, so that it knows whether to take another. */
#ifndef HOST_CORE_WORK_STALE_TOKEN_H
#define HOST_CORE_WORK_STALE_TOKEN_H

#include "host/core/work/workspace.h"

/* Notes when this server began to serve. */
void stale_token_note_start(void);

/* Makes a token that carries this server's mark, by which a later server knows it as foreign. */
struct secret stale_token_make(void);

/* Remembers a workspace's token, if it has one, just before a rotation replaces it. */
void stale_token_retire(const struct workspace *workspace);

/* The cause and the next step for a token, or NULL, that failed the fence. The caller frees it. */
char *stale_token_explain(const char *token);

/* The root that such a token was for, if that is known, or else NULL. */
const char *stale_token_root(const char *token);

#endif
