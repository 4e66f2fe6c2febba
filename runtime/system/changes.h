/* Hearing from the kernel that files have changed, so that nobody has to poll them. */
#ifndef RUNTIME_SYSTEM_CHANGES_H
#define RUNTIME_SYSTEM_CHANGES_H

#include <stdbool.h>

/* Returns a non-blocking descriptor that becomes readable after a change, or -1. */
int changes_open(void);

enum change_scope {
    CHANGES_NAMES,    /* Entries that appear in the folder, or leave it. */
    CHANGES_CONTENTS, /* Those, and writes to the file or to the folder's files. */
};

/* Follows the file or folder at `path`. Returns false, and sets errno, unless every change will be
 * announced; on a network or FUSE file system that is ENOTSUP. Blocks. */
bool changes_follow(int changes, const char *path, enum change_scope scope);

/* Reads all that was announced. Returns whether any of it was about a followed path itself, or
 * about an entry whose name fits the fnmatch `pattern`, or whether announcements were lost. */
bool changes_drain(int changes, const char *pattern);

/* Whether every change to the open file is made through this kernel, as on a local disk. */
bool changes_are_local(int file);

#endif
