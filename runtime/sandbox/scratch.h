/* The tmpfs in a root's namespaces, as the launcher sees it. Each of these makes what it names on
 * first use, and records a failure if it cannot. */
#ifndef RUNTIME_SANDBOX_SCRATCH_H
#define RUNTIME_SANDBOX_SCRATCH_H

#include "runtime/base/buffer.h"

/* It needs a mount point that every host has and that no sandbox takes from the host. */
#define SCRATCH "/dev/pts"

/* The folder that is /tmp inside. */
const char *scratch_tmp(void);

/* An empty folder, or an empty regular file, which git can add where it cannot add a device. */
const char *scratch_empty(bool folder);

/* Makes a read-only file in the tmpfs, unless there is one. */
void scratch_write(const char *path, struct bytes text);

/* Where a new tree of mounts is put together. */
const char *scratch_staging(void);

/* A copy of the running image, since one that an upgrade has replaced cannot be mounted. */
const char *scratch_executable(void);

#endif
