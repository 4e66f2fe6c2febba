#include "runtime/system/birth.h"

#include <fcntl.h>
#include <sys/stat.h>

bool system_file_birth(int file, uint64_t *birth)
{
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0) {
        return false;
    }
    *birth = (status.stx_mask & STATX_BTIME) != 0
                 ? (uint64_t)status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec
                 : 0;
    return true;
}
