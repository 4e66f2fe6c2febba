/* The tmpfs in a root's namespaces, as the launcher sees it. Each of these makes what it names on
 * first use, and records a failure if it cannot. */
#ifndef RUNTIME_SANDBOX_SCRATCH_H
#define RUNTIME_SANDBOX_SCRATCH_H

#include "runtime/base/buffer.h"

#include <sys/types.h>

/* It needs a mount point that every host has and that no sandbox takes from the host. */
#define SCRATCH "/dev/pts"

/* The folder that is /tmp inside. */
const char *scratch_tmp(void);

/* What stands in for a hidden folder or file: an empty folder, or a link that leads nowhere. */
#define SCRATCH_EMPTY_FOLDER SCRATCH "/empty-folder"
#define SCRATCH_LINK SCRATCH "/hidden"
const char *scratch_cover(bool folder);

/* Replaces the contents of the file at *path, or if that is NULL of a new file, whose path the
 * caller then frees. This one records no failure, and returns false. */
bool scratch_save(char **path, struct bytes contents, mode_t mode);

/* Makes a read-only file in the tmpfs, unless there is one. */
void scratch_write(const char *path, struct bytes text);

/* What stands in for a git worktree that commands may not see: an empty `.git` file, and a folder
 * with only that. */
const char *scratch_empty_file(void);
const char *scratch_empty_worktree(void);

/* Where a new tree of mounts is put together. */
const char *scratch_staging(void);

/* A copy of the running image, since one that an upgrade has replaced cannot be mounted. */
const char *scratch_executable(void);

#endif
