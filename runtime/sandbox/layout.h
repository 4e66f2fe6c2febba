/* The mounts that make up a sandbox's file system. Nothing here touches a file. */
#ifndef RUNTIME_SANDBOX_LAYOUT_H
#define RUNTIME_SANDBOX_LAYOUT_H

#include "runtime/base/buffer.h"

/* Each command copies every mount into its own namespace, so their number bounds its cost. */
enum { MOUNTS_MAX = 1000 };

enum mount_kind {
    /* These two show the host's path in its own place. */
    MOUNT_READ,
    MOUNT_WRITE,
    MOUNT_PRIVATE, /* A writable folder that only this root's sandboxes see. */
    MOUNT_SHARED,  /* Something of Sonbal's, read-only. */
    MOUNT_MASK,    /* A dangling link, or a folder with nothing but the mounts under it. */
    MOUNT_LINK,    /* A symbolic link, whose text is the source. */
    MOUNT_HELD,    /* One of the host's symbolic links, which may not be changed. */
    MOUNT_PIN,     /* Out of sight, only so that the folder which is its source cannot be moved. */
};

struct mount {
    enum mount_kind kind;
    char *path;
    size_t length; /* Of the path. */
    char *source;
    bool guarded;   /* It protects something, and so must stay in place. */
    bool is_sealed; /* A private folder that is read-only, but for the mounts under it. */
};

/* Whether it hides a file, rather than a folder. */
bool mount_covers_file(const struct mount *mount);

/* A zeroed one is empty. */
struct layout {
    struct mount *mounts;
    size_t count;
    bool overflowed; /* A mount past MOUNTS_MAX was left out. */
    struct strings
        removable;          /* The host may remove these, with their mounts, while commands run. */
    struct strings sockets; /* Where sockets that were made elsewhere may be connected to. */
    char *remark;           /* Optional. For the result of each command. */
};

/* Adds a mount, in place of any at the same path. With no source, that is the path itself. */
void layout_put(struct layout *layout, enum mount_kind kind, const char *path, const char *source);

/* The same, for a mount that protects its path. */
void layout_guard(struct layout *layout, enum mount_kind kind, const char *path,
                  const char *source);

void layout_remove(struct layout *layout, size_t index);
void layout_free(struct layout *layout);

/* The deepest mount at or above `path`, and the deepest one above it; or NULL. */
const struct mount *layout_covering(const struct layout *layout, const char *path);
const struct mount *layout_above(const struct layout *layout, const char *path);

/* Whether the host's own `path` can be seen inside, and whether it can be changed. */
bool layout_shows(const struct layout *layout, const char *path);
bool layout_lets_write(const struct layout *layout, const char *path);

/* A mount point cannot be renamed, but the folder that holds it can, and the next sandbox would
 * then put its mount on something else. This makes each such folder a mount point too, and sorts
 * the mounts so that parents come first. */
void layout_finish(struct layout *layout);

#endif
