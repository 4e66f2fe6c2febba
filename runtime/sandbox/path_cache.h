/* The launcher's view of the host's files. A plan reads the file system only through this cache,
 * which therefore knows every name that the plan depends on. It watches the folders that hold those
 * names with inotify, so one read tells whether a plan is still right.
 *
 * A folder that cannot be watched, because it is on a network or FUSE file system or because the
 * user is out of watches, is read again after each refresh. So is everything after an overflow or a
 * change of mounts. The answers are thus always those of a scan. */
#ifndef RUNTIME_SANDBOX_PATH_CACHE_H
#define RUNTIME_SANDBOX_PATH_CACHE_H

#include "runtime/base/buffer.h"

#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

/* A set of kinds of entry, in which a listing is interested. */
typedef uint64_t path_selection;
/* The files that have a secret's name come along, so that one listing serves every search. */
#define PATH_SELECT_FOLDERS ((path_selection)1)

/* One name in one folder. It stays valid until the next refresh. */
struct path_node {
    const char *name;
    struct path_node *parent; /* NULL for "/". */
    LIST_HEAD(, path_node) children;
    LIST_ENTRY(path_node) sibling;

    /* What lstat said, once the node has been looked at. */
    int error;
    mode_t mode;
    uint64_t device;
    uint64_t inode;
    char *link; /* A symbolic link's text. */

    uint64_t mark; /* For whoever walks the nodes. */

    /* For secrets.h. The cache clears the first when the node or anything under it changes, and
     * puts NULL where the second points when it frees the node. */
    bool is_surveyed;
    struct path_node **referrer;

    void *by_name; /* The children, for tsearch. */
    int watch;
    path_selection listed;
    bool looked;
    bool is_unwatched; /* Nothing announces changes to its entries or its contents. */
};

/* Call it in the mount namespace that is to be viewed. */
void path_cache_open(void);

/* Becomes readable when a refresh may find a change; -1 if there is no inotify. */
int path_cache_descriptor(void);

/* `callback` is called often while nodes are being looked at. It must not use the cache. */
void path_cache_set_progress(void (*callback)(void));

/* Calls it, for a long walk that reads nothing. */
void path_cache_report_progress(void);

struct path_cache_state {
    uint64_t changes;       /* Grows when any answer may be different. */
    uint64_t replacements;  /* Grows when one about a name that was looked at may be. */
    uint64_t mount_changes; /* Grows when the host has mounted or unmounted something. */
    bool is_polled;         /* Some changes are not announced. */
};

/* Takes in every change that was complete before this call. */
struct path_cache_state path_cache_refresh(void);

/* As of now, without a refresh. */
struct path_cache_state path_cache_state(void);

struct path_node *path_cache_top(void);

/* The entry `name` of a folder, which has been looked at. */
struct path_node *path_node_child(struct path_node *folder, const char *name);

/* The selection of the entries that fit a pattern, as path_name_fits takes it. */
path_selection path_cache_select(const char *pattern);

/* Makes the selected entries children of the folder, which may have others too. Call path_node_look
 * before using one. Returns false if the folder cannot be listed. */
bool path_node_list(struct path_node *folder, path_selection selection);
void path_node_look(struct path_node *node);

/* Makes a write to this file count as a change. */
void path_node_depend_on_contents(struct path_node *file);

/* Clears `is_surveyed` on the node and the folders above it. */
void path_node_unsurvey(struct path_node *node);

/* Its real path, which the caller frees. */
char *path_node_path(const struct path_node *node);

#endif
