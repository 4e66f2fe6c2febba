/* Lets the event loop find out, without blocking, that files have not changed since a worker thread
 * read them. The worker stamps each path before it reads it, and the loop later compares the stamps
 * with the kernel's caches. Whenever that leaves a doubt, the files count as changed. */
#ifndef RUNTIME_SYSTEM_STAMPS_H
#define RUNTIME_SYSTEM_STAMPS_H

#include <stdbool.h>
#include <stddef.h>

enum stamp_scope {
    STAMP_IDENTITY, /* Which file is at the path, if any, and its mode and owner. */
    STAMP_CONTENTS, /* Those, and the file's bytes or the folder's names. */
};

/* A zeroed one is empty. */
struct stamps {
    struct stamp *items;
    size_t count;
    bool is_incomplete; /* A change to some path could go unnoticed. */
};

/* Stamps the absolute `path`, which may be missing, and its target if it is a symbolic link. The
 * set becomes incomplete if the file is on a network or FUSE file system, or if its contents are so
 * new that another write could get the same change time. Blocks. */
void stamps_add(struct stamps *stamps, const char *path, enum stamp_scope scope);

/* Returns false for a set that is empty or incomplete. Never blocks. */
bool stamps_are_current(const struct stamps *stamps);

/* Leaves the set empty. */
void stamps_free(struct stamps *stamps);

/* For a step that only has to be repeated after a change. stamps_remember takes the set, and
 * stamps_recall returns whether the latest set under `key` is current. The least recently stored
 * of too many is forgotten. Only on the loop thread. */
void stamps_remember(const char *key, struct stamps *stamps);
bool stamps_recall(const char *key);

#endif
