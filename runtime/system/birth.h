/* Telling a file from an earlier one that had the same inode number. */
#ifndef RUNTIME_SYSTEM_BIRTH_H
#define RUNTIME_SYSTEM_BIRTH_H

#include <stdbool.h>
#include <stdint.h>

/* Gives a number that is fixed when the open file is created, and lasts through a reboot. It is
 * made of the creation time and the inode's generation, or is 0 if the file system has neither.
 * Returns false and sets errno. */
bool system_file_birth(int file, uint64_t *birth);

#endif
