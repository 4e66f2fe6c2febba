#include "host/layers/project/home.h"

#include "host/base/config/folders.h"
#include "host/base/text/terminal.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"
#include "runtime/sandbox/homes.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool remove_entries(DIR *folder)
{
    int error = 0;
    const struct dirent *entry = NULL;
    for (errno = 0; (entry = readdir(folder)) != NULL; errno = 0) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            !removal_remove(dirfd(folder), entry->d_name)) {
            error = errno;
        }
    }
    errno = error != 0 ? error : errno;
    return errno == 0;
}

bool home_empty(const char *root)
{
    char *const homes = text_format("%s/homes", folders()->state);
    char *const home = homes_locate(homes, root);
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
    free(homes);
    return emptied;
}
