/* What the file helper asks of the kernel about inodes. meson picks inode_linux.c or
 * inode_freebsd.c. Each function that can fail returns false and sets errno. */
#ifndef RUNTIME_FILES_INODE_H
#define RUNTIME_FILES_INODE_H

#include <stdbool.h>
#include <stdint.h>

/* A number that differs between two files that had the same inode number one after the other, or 0
 * if the file system does not tell. */
uint64_t inode_generation(int file);

/* Gives the creation time of an open file in nanoseconds, or 0 if its file system keeps none. */
bool inode_birth(int file, uint64_t *birth);

/* Swaps two names in `folder` in one step. Fails with EINVAL if the file system cannot. */
bool inode_exchange(int folder, const char *first, const char *second);

/* Allocates the file's first `size` bytes without changing its length. A file system that cannot
 * allocate ahead counts as success. */
bool inode_reserve(int file, uint64_t size);

/* Takes a lease, which makes other programs wait in open(2) until `file` is closed. It fails with
 * EAGAIN if the file is open elsewhere, and with another error if that cannot be known. The lease
 * is against writers if `file` is read-only, and against everyone otherwise. */
bool inode_lease(int file);

/* Whether `file` has no lease, or has one that a program is waiting on in order to write. */
bool inode_awaits_writer(int file);

/* Marks an open file or folder as in use until this descriptor is closed, with a shared lock that
 * never waits and does not conflict with flock(2). inode_is_in_use sees the marks of others. */
bool inode_mark_in_use(int file);
bool inode_is_in_use(int file);

/* Gives `copy` the extended attributes, access list and flags of `original`, whose owner must be
 * the caller. It copies as much as it can, and returns whether that was everything. */
bool inode_copy_attributes(int original, int copy);

#endif
