/* How much of the memory in /tmp and /dev/shm is one command's. Files on a tmpfs have no owning
 * process, and other commands write there too, so a command is charged with a tmpfs's growth only
 * as far as its own writes can explain that growth. */
#ifndef RUNTIME_SUPERVISE_TMPFS_SHARE_H
#define RUNTIME_SUPERVISE_TMPFS_SHARE_H

#include "runtime/system/usage.h"

struct tmpfs_share {
    bool owns_shared_memory; /* See LIMITS_OWN_SHARED_MEMORY. */
    bool seen_writing;       /* The command has had a file open for writing on a shared tmpfs. */
    uint64_t shared_bytes;   /* What the shared file systems held at the last look. */
    uint64_t growth_bytes;   /* How much of that was new. */
    uint64_t own_bytes;      /* What the command's own /dev/shm held. */
    uint64_t written_bytes;  /* From the last sample. */
    uint64_t charged_bytes;
};

struct tmpfs_share tmpfs_share_start(bool owns_shared_memory);

/* Call it before each sample. If a shared tmpfs has grown, it has `query` look for open files. */
void tmpfs_share_look(struct tmpfs_share *share, struct usage_query *query);

/* Call it with that sample. Returns the command's bytes. */
uint64_t tmpfs_share_charge(struct tmpfs_share *share, const struct usage_sample *sample);

#endif
