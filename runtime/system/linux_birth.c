#include "runtime/system/birth.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

bool system_file_birth(int file, uint64_t *birth)
{
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0) {
        return false;
    }
    /* The clock ticks only every few milliseconds, so two files can have one creation time. */
    long generation = 0;
    *birth = ioctl(file, FS_IOC_GETVERSION, &generation) == 0 ? (uint64_t)generation : 0;
    if ((status.stx_mask & STATX_BTIME) != 0) {
        *birth += (uint64_t)status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec;
    }
    return true;
}
