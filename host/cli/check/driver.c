#include "host/cli/check/driver.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/supervise/tree.h"
#include "runtime/system/spawn.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { DRIVER_MS = 60 * 1000, KILL_MS = 5000 };

char *driver_locate(const char *program)
{
    const char *const search = getenv("PATH");
    char *const found =
        strchr(program, '/') == NULL && search != NULL ? path_search(search, program) : NULL;
    char *const path = found != NULL ? found : folders_resolve(program);
    if (access(path, X_OK) != 0) {
        log_error(
            "%s: cannot run the driver: %s; give --driver one executable file, such as a script",
            path, strerror(errno));
        free(path);
        return NULL;
    }
    return path;
}

static enum driver_phase run(const char *path, struct lifecycle_progress *progress)
{
    setenv("SONBAL_CONFIG_DIR", folders()->config, 1);
    setenv("SONBAL_STATE_DIR", folders()->state, 1);
    setenv("SONBAL_CONNECTOR_STATUS", progress->connector_status, 1);
    /* Standard output holds only the verdicts. */
    const struct spawn_spec spec = {
        .path = path,
        .arguments = (char *const[]){(char *)path, NULL},
        .environment = environ,
        .descriptors = {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO},
        .descriptor_count = 3,
    };
    struct tree tree = {0};
    if (!system_become_reaper() || spawn(&spec, &tree.main) != SPAWN_STARTED) {
        progress->driver_status = errno;
        return DRIVER_NOT_STARTED;
    }
    const uint64_t deadline = io_now_ms() + DRIVER_MS;
    for (tree_reap(&tree); !tree.main_ended && io_now_ms() < deadline; tree_reap(&tree)) {
        tree_wait(-1, deadline);
    }
    const bool ended = tree.main_ended;
    progress->driver_status = tree.main_status;
    tree_kill(&tree, io_now_ms() + KILL_MS);
    return ended ? DRIVER_ENDED : DRIVER_TIMED_OUT;
}

void driver_start(const char *path, struct lifecycle_progress *progress)
{
    progress->driver = DRIVER_RUNNING;
    const pid_t child = fork();
    if (child == 0) {
        progress->driver = run(path, progress);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0) {
        progress->driver_status = errno;
        progress->driver = DRIVER_NOT_STARTED;
    }
}

static char *find_problem(const struct lifecycle_progress *progress)
{
    const int status = progress->driver_status;
    const enum driver_phase phase = progress->driver;
    switch (phase) {
    case DRIVER_NOT_STARTED:
        return text_format("it did not start: %s; check its #! line", strerror(status));
    case DRIVER_TIMED_OUT:
        return text_format("it did not end within %d s; find which reply it waits for",
                           DRIVER_MS / 1000);
    case DRIVER_ENDED:
        break;
    default:
        return text_format("the connector was gone before it had ended; correct that first");
    }
    if (status != 0) {
        return text_format("it ended with status %d; see what it printed",
                           WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
    return progress->replies == 0
               ? text_format("no message reached the host; have it send some through the connector")
               : NULL;
}

void driver_judge(struct diagnosis *diagnosis, const struct lifecycle_progress *progress)
{
    char *const problem = find_problem(progress);
    if (problem != NULL) {
        diagnosis_report_problem(diagnosis, "driver", problem);
    } else {
        diagnosis_report(diagnosis, "driver", SONBAL_CHECK_OK, NULL,
                         "it succeeded, and the host answered %u message(s)", progress->replies);
    }
    free(problem);
}
