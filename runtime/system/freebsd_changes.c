/* Only the sandbox follows files, and FreeBSD has none. */
#include "runtime/system/changes.h"

#include <errno.h>

int changes_open(void)
{
    errno = ENOTSUP;
    return -1;
}

bool changes_follow(int changes, const char *path, enum change_scope scope)
{
    (void)changes;
    (void)path;
    (void)scope;
    errno = ENOTSUP;
    return false;
}

bool changes_drain(int changes, const char *pattern)
{
    (void)changes;
    (void)pattern;
    return false;
}

bool changes_are_local(int file)
{
    (void)file;
    return false;
}
