#include "host/cli/commands/table.h"

#include "host/base/text/terminal.h"
#include "host/core/connectors/library.h"
#include "runtime/base/log.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_shared_object(const struct dirent *entry)
{
    return fnmatch("*.so", entry->d_name, FNM_PERIOD) == 0;
}

static bool list_one(const char *folder, const char *file)
{
    char *const path = text_format("%s/%s", folder, file);
    struct library library;
    char *const problem = library_open(&library, path);
    const bool loaded = problem == NULL;
    if (loaded) {
        const char *const summary = library.descriptor.summary;
        terminal_say(TONE_PLAIN, "%-10.*s %.200s", (int)(strlen(file) - strlen(".so")), file,
                     summary != NULL ? summary : "");
    } else {
        log_error("%s", problem);
    }
    library_close(&library);
    free(problem);
    free(path);
    return loaded;
}

static int run(const struct invocation *invocation)
{
    (void)invocation;
    char *const folder = library_folder();
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_shared_object, alphasort);
    bool sound = count > 0;
    if (!sound) {
        log_error("%s: %s; install Sonbal again", folder,
                  count < 0 ? strerror(errno) : "there is no connector here");
    }
    for (int index = 0; index < count; index++) {
        sound = list_one(folder, entries[index]->d_name) && sound;
        free(entries[index]);
    }
    free(entries);
    free(folder);
    return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_connectors = {
    .name = "connectors",
    .summary = "list the installed connectors",
    .run = run,
};
