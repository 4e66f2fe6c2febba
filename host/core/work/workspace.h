/* The folders that clients work in, and the fence that keeps stale clients out of them. */
#ifndef HOST_CORE_WORK_WORKSPACE_H
#define HOST_CORE_WORK_WORKSPACE_H

#include "host/core/work/origin.h"
#include "runtime/base/buffer.h"
#include "runtime/base/secret.h"
#include "runtime/files/root.h"

enum { WORKSPACES_MAX = 256, ROTATION_COOLDOWN_MS = 1000 };

struct workspace {
    struct root root;
    char *alias;             /* The root as its latest client spelled it. */
    struct secret token;     /* Empty before the first rotation. */
    struct secret operation; /* The one that made the token. */
    struct origin holder;    /* Who made the token. */
    unsigned live_work;      /* While there is any, it is not evicted. */
    int64_t held_since;      /* And when, as a time of day. */
    uint64_t rotated_ms;
    uint64_t used_ms;
};

/* Returns NULL if the real path may be a root; otherwise why not, which the caller frees. */
char *workspace_check_root(const char *path);

/* Finds the workspace for a root. One whose folder was replaced is a different one. */
struct workspace *workspace_find(const struct root *root);

/* For listing them: gives NULL past the last. */
const struct workspace *workspace_at(size_t index);

/* Finds or adds it. Gives NULL if the table is full of workspaces that have live work. */
struct workspace *workspace_obtain(const struct root *root, const char *alias);

/* For the command line: resolves, checks and obtains a folder, which then stays. Gives NULL, and a
 * problem that the caller frees. Blocks. */
struct workspace *workspace_open(const char *folder, char **problem);

/* The workspace that has a token, and whose path has this text_hash; or NULL. */
const struct workspace *workspace_with_token_at(uint64_t path_hash);

/* Makes every older token for it stale. The new one is for origin_current. */
void workspace_rotate(struct workspace *workspace, const struct secret *operation, uint64_t now_ms);

/* The fence: the workspace whose current token this is, or NULL. With no token it is the locked
 * workspace, until that is first rotated. */
struct workspace *workspace_of_token(const char *token);

/* Allows no other root from now on. workspace_locked gives that one, or NULL. */
void workspace_lock(struct workspace *workspace);
struct workspace *workspace_locked(void);

/* The path of that root, or NULL. */
const char *workspace_locked_root(void);

/* Adds another spelling of a root that the command line opens, such as a link given to --cwd.
 * Unlike a client's alias, it outlasts every rotation. */
void workspace_add_spelling(const char *root, const char *spelling);

/* Spells a path that is absolute, and under the root, its alias or an added spelling, relative to
 * the root. Any other comes back as it is. */
const char *workspace_relative(const struct workspace *workspace, const char *path);

#endif
