/* What a shared object exports. */
#ifndef HOST_CLI_CHECK_SYMBOLS_H
#define HOST_CLI_CHECK_SYMBOLS_H

#include "runtime/base/buffer.h"

/* Adds the name of each global symbol that the file defines, but for those that a linker adds and
 * the weak ones that C++ needs. Returns false if it has no table that can be read, with errno
 * 0 unless a call failed. Blocks. */
bool symbols_exported(const char *path, struct strings *names);

#endif
