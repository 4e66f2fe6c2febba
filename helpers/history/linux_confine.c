#include "helpers/history/confine.h"

#include "runtime/base/io.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* LANDLOCK_ACCESS_FS_REFER, which older headers lack. A kernel without it refuses the whole rule
 * set, as it should: it would forbid the links between the two folders. */
#define ACCESS_REFER (UINT64_C(1) << 13)

static const uint64_t writes = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
                               LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |
                               LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_FIFO |
                               LANDLOCK_ACCESS_FS_MAKE_SYM | ACCESS_REFER;

static bool allow(int ruleset, const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const struct landlock_path_beneath_attr rule = {.allowed_access = writes, .parent_fd = folder};
    const bool allowed =
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    io_close(&folder);
    return allowed;
}

void confine_writes(const char *root, const char *stores)
{
    const struct landlock_ruleset_attr handled = {.handled_access_fs = writes};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset >= 0 && allow(ruleset, root) && allow(ruleset, stores) &&
        prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0) {
        syscall(SYS_landlock_restrict_self, ruleset, 0);
    }
    io_close(&ruleset);
}
