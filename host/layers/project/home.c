#include "host/layers/project/home.h"

#include "host/base/text/terminal.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* What the next project's files hold must not count as written by its commands. */
static bool remove_record(const char *home, const char *ending)
{
    char *const path = text_format("%s%s", home, ending);
    const bool removed = unlink(path) == 0 || errno == ENOENT;
    if (!removed) {
        log_error("%s: cannot remove it: %s; remove it by hand", path, strerror(errno));
    }
    free(path);
    return removed;
}

bool home_empty(const char *root)
{
    char *const home = sandbox_home(root);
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
    const bool forgotten = remove_record(home, ".written") && remove_record(home, ".excess");
    free(home);
    return emptied && forgotten;
}
