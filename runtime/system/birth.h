/* Telling a file from an earlier one that had the same inode number. */
#ifndef RUNTIME_SYSTEM_BIRTH_H
#define RUNTIME_SYSTEM_BIRTH_H

#include <stdbool.h>
#include <stdint.h>

/* Gives the creation time of an open file in nanoseconds, or 0 if its file system keeps none.
 * Returns false and sets errno. */
bool system_file_birth(int file, uint64_t *birth);

#endif
