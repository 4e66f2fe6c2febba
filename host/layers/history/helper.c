#include "host/layers/history/helper.h"

#include "host/base/config/helper_program.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/layers/history/project.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"
#include "runtime/system/spawn.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

int helper_run(const char *root, const char *action, json_t *request)
{
    json_object_set_new(request, "project", project_describe(root));
    char *const text = value_dump(request);
    struct strings arguments = {0};
    strings_take(&arguments, helper_program_path(HELPER_NAME));
    strings_add(&arguments, action);
    int ends[2] = {-1, -1};
    pid_t pid = -1;
    int status = 0;
    terminal_flush();
    const bool started =
        pipe2(ends, O_CLOEXEC) == 0 &&
        spawn(&(struct spawn_spec){.path = arguments.items[0],
                                   .arguments = arguments.items,
                                   .environment = environ,
                                   .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO,
                                                   ends[0]},
                                   .descriptor_count = HELPER_REQUEST_DESCRIPTOR + 1},
              &pid) == SPAWN_STARTED;
    io_close(&ends[0]);
    if (started) {
        io_write_all(ends[1], text, strlen(text));
    } else {
        log_error("cannot start %s: %s; install Sonbal again", arguments.items[0], strerror(errno));
    }
    io_close(&ends[1]);
    while (started && waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    if (started && WIFSIGNALED(status)) {
        log_error(HELPER_NAME " was ended by signal %d; run the command again to finish it",
                  WTERMSIG(status));
    }
    strings_free(&arguments);
    free(text);
    return started && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

bool helper_remove_history(const char *root)
{
    char *const store = project_store(root);
    const bool is_gone = io_is_missing(store) || removal_remove(AT_FDCWD, store);
    if (!is_gone) {
        log_error("%s: cannot remove the project's history: %s; remove it by hand", store,
                  strerror(errno));
    }
    free(store);
    return is_gone;
}
