/* grants.json in the state folder. Servers read it for each call, so a change needs no message. All
 * of this blocks, on any thread. A change replaces the file in one step, so only those who change
 * it take the lock. A problem is the cause and the cure, which the caller frees. */
#ifndef HOST_LAYERS_HOST_TOOLS_GRANTS_STORE_H
#define HOST_LAYERS_HOST_TOOLS_GRANTS_STORE_H

#include "host/layers/host_tools/grants/grant.h"
#include "runtime/system/stamps.h"

/* Adds the grants for `root`: its own, the global ones that those do not replace, and the built-in
 * one for gh. A project's grant also has the denials of the global one that it replaces. With a
 * `name`, only that one. Returns NULL, or a problem. */
char *grants_in_force(const char *root, const char *name, struct grants *grants);

/* Stamps the files that decide which names are granted. */
void grants_stamp(struct stamps *stamps);

/* What a change did. Free it with grant_change_free. */
struct grant_change {
    char *problem;
    json_t *grants;         /* A list of those that were added or removed. */
    struct strings servers; /* The running ones that it reached, in words. */
    bool busy;              /* The problem is that another process holds the lock. */
    int missed;             /* Why it may not have reached them all, as an errno; or 0. */
};

/* Stores the grant, in place of any with its name and scope, whose denials it keeps. */
struct grant_change grants_add(const struct grant *grant);

/* The same for a worker thread: it does not wait for the lock, and keeps a grant that is there. */
struct grant_change grants_try_add(const struct grant *grant);

/* Removes a grant of `project`, or a global one if that is NULL. With no name, removes them all. */
struct grant_change grants_remove(const char *project, const char *name);

/* Puts a change that succeeded in the event log. Only on the loop thread. */
void grant_change_record(const struct grant_change *change, const char *event);

void grant_change_free(struct grant_change *change);

#endif
