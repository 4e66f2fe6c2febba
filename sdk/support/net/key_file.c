#include "net/key_file.h"

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

const char net_key_file_cure[] =
    "run `chmod 600` on the file, and replace the secret if someone may have seen or changed it";

const char *net_key_file_problem(const struct stat *status)
{
    if (!S_ISREG(status->st_mode) || status->st_nlink == 0) {
        return NULL;
    }
    /* With an access control list, the group's bits are the most that any entry grants. */
    const bool is_lent_by_root = status->st_uid == 0 && geteuid() != 0;
    if ((status->st_mode & (S_IWGRP | S_IWOTH)) != 0) {
        return "can be written by other users";
    }
    if ((status->st_mode & (is_lent_by_root ? S_IROTH : S_IRGRP | S_IROTH)) != 0) {
        return "can be read by other users";
    }
    return NULL;
}
