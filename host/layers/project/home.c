#include "host/layers/project/home.h"

#include "host/base/config/folders.h"
#include "host/base/text/terminal.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool remove_entries(DIR *folder)
{
    int error = 0;
    const struct dirent *entry = NULL;
    while ((entry = io_next_entry(folder)) != NULL) {
        if (!removal_remove(dirfd(folder), entry->d_name)) {
            error = errno;
        }
    }
    errno = error != 0 ? error : errno;
    return errno == 0;
}

bool home_empty(const char *root)
{
    char *const home = folders_state_entry("homes", root);
    /* A command can have changed the mode of its home. */
    DIR *const folder = chmod(home, S_IRWXU) == 0 ? opendir(home) : NULL;
    const bool emptied = folder != NULL ? remove_entries(folder) : errno == ENOENT;
    if (!emptied) {
        log_error("%s: cannot empty the project's private home: %s; empty it by hand, and keep "
                  "the folder",
                  home, strerror(errno));
    } else if (folder != NULL) {
        terminal_say(TONE_PLAIN, "Emptied the project's private home.");
    }
    if (folder != NULL) {
        closedir(folder);
    }
    free(home);
    return emptied;
}
