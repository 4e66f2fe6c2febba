/* For systems without leases or an exchange of names. Only a sandboxed server writes files, and
 * these systems have no sandbox, so each step that writing needs simply fails. */
#include "runtime/files/inode.h"

#include <errno.h>
#include <sys/stat.h>

uint64_t inode_generation(int file)
{
    struct stat status;
    return fstat(file, &status) == 0
               ? (uint64_t)status.st_birthtim.tv_sec << 30 ^ (uint64_t)status.st_birthtim.tv_nsec
               : 0;
}

static bool unsupported(void)
{
    errno = EINVAL;
    return false;
}

bool inode_exchange(int folder, const char *first, const char *second)
{
    (void)folder, (void)first, (void)second;
    return unsupported();
}

bool inode_reserve(int file, uint64_t size)
{
    (void)file, (void)size;
    return true;
}

bool inode_lease(int file)
{
    (void)file;
    return unsupported();
}

bool inode_awaits_writer(int file)
{
    (void)file;
    return true;
}

bool inode_copy_attributes(int original, int copy)
{
    (void)original, (void)copy;
    return unsupported();
}
