#include "runtime/sandbox/etc_secrets.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/failure.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEVELS_MAX = 16 };

static void search(const char *path, int levels, struct strings *secrets);

static void judge(int folder, const char *folder_path, const char *name, int levels,
                  struct strings *secrets)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return;
    }
    const bool is_folder = S_ISDIR(status.st_mode);
    const bool public = (status.st_mode & (is_folder ? S_IXOTH : S_IROTH)) != 0;
    /* A folder that is too deep to be searched may hold private files. */
    const bool hide = !public || (is_folder && levels == 0);
    if (hide && (is_folder || status.st_size > 0) &&
        faccessat(folder, name, is_folder ? X_OK : R_OK, 0) == 0) {
        strings_take(secrets, text_format("%s/%s", folder_path, name));
    } else if (!hide && is_folder) {
        char *const path = text_format("%s/%s", folder_path, name);
        search(path, levels - 1, secrets);
        free(path);
    }
}

static void search(const char *path, int levels, struct strings *secrets)
{
    DIR *const folder = opendir(path);
    const struct dirent *entry = NULL;
    while (folder != NULL && (entry = io_next_entry(folder)) != NULL) {
        const char *const name = entry->d_name;
        if (entry->d_type != DT_LNK) {
            judge(dirfd(folder), path, name, levels, secrets);
            sandbox_fail_if_unsure(path);
        }
    }
    sandbox_fail_if_unsure(path);
    if (folder != NULL) {
        closedir(folder);
    }
}

const struct strings *etc_secrets(void)
{
    static struct strings secrets;
    static bool searched;
    if (!searched) {
        search("/etc", LEVELS_MAX, &secrets);
        searched = true;
    }
    return &secrets;
}
