/* Only a sandboxed server writes files, and FreeBSD has no sandbox. So the steps that only writing
 * needs simply fail. */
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

bool inode_mark_in_use(int file)
{
    (void)file;
    return unsupported();
}

bool inode_is_in_use(int file)
{
    (void)file;
    return false;
}

bool inode_copy_attributes(int original, int copy)
{
    (void)original, (void)copy;
    return unsupported();
}

bool inode_birth(int file, uint64_t *birth)
{
    struct stat status;
    if (fstat(file, &status) != 0) {
        return false;
    }
    *birth =
        (uint64_t)status.st_birthtim.tv_sec * 1000000000 + (uint64_t)status.st_birthtim.tv_nsec;
    return true;
}
