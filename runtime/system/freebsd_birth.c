#include "runtime/system/birth.h"

#include <sys/stat.h>

bool system_file_birth(int file, uint64_t *birth)
{
    struct stat status;
    if (fstat(file, &status) != 0) {
        return false;
    }
    *birth =
        (uint64_t)status.st_birthtim.tv_sec * 1000000000 + (uint64_t)status.st_birthtim.tv_nsec;
    return true;
}
