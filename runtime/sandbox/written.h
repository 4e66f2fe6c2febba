/* Remembers what commands have written to files with a secret's name. Such contents are no secret
 * from them, under any name.
 *
 * The record lies beside the root's private home, and every server of the root appends to it. It
 * has the line "sonbal-written 1", and then a line with 16 hexadecimal digits for each digest. */
#ifndef RUNTIME_SANDBOX_WRITTEN_H
#define RUNTIME_SANDBOX_WRITTEN_H

#include "runtime/base/buffer.h"

#include <stdint.h>

/* Carriage returns do not count, since git may add them at a checkout. */
uint64_t written_digest(struct bytes contents);

/* Gives the digest of the regular file or the symbolic link at a real path, and appends its
 * contents or its text. Returns false if it cannot be read, or is too large to be remembered. */
bool written_read(const char *path, struct buffer *contents, uint64_t *digest);

/* Reads the record at `path` again if another server has changed it. Returns whether it did. */
bool written_load(const char *path);

bool written_has(uint64_t digest);

/* If the record cannot be written, later servers hide the file. */
void written_add(uint64_t digest);

#endif
