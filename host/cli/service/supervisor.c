#include "host/cli/service/supervisor.h"

#include "host/cli/arguments/command.h"
#include "host/core/connectors/credential.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/signals.h"
#include "runtime/supervise/tree.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STOP_MS = 5000,
    KILL_MS = 30000,
    PAUSE_MS = 1000,
    /* It gives up once this many servers in a row have each lasted less than BRIEF_MS. */
    BRIEF_LIVES_MAX = 5,
    BRIEF_MS = 10000,
};

static _Noreturn void give_up(const char *cause)
{
    log_error("the server is not restarted: %s", cause);
    exit(EXIT_FAILURE);
}

static _Noreturn void give_up_at(const char *step, const char *cure)
{
    log_error("the server is not started: cannot %s: %s; %s", step, strerror(errno), cure);
    exit(EXIT_FAILURE);
}

/* Every signal is blocked. Returns true if one that asks to stop came before the time was up. */
static bool await_signal(bool child_too, unsigned milliseconds)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGHUP);
    if (child_too) {
        sigaddset(&wanted, SIGCHLD);
    }
    const struct timespec timeout = {.tv_sec = milliseconds / 1000};
    const int signal = sigtimedwait(&wanted, NULL, &timeout);
    return signal > 0 && signal != SIGCHLD;
}

/* Returns once the server has ended, or has had its time to; true if it was asked to stop. */
static bool watch(struct tree *tree)
{
    for (tree_reap(tree); !tree->main_ended; tree_reap(tree)) {
        if (await_signal(true, BRIEF_MS)) {
            kill(tree->main, SIGTERM);
            kill(tree->main, SIGCONT);
            const uint64_t deadline = io_now_ms() + STOP_MS;
            while (!tree->main_ended && io_now_ms() < deadline) {
                tree_wait(-1, deadline);
                tree_reap(tree);
            }
            return true;
        }
    }
    return false;
}

/* Returns when another server is due. */
static void outlive(pid_t server)
{
    struct tree tree = {.main = server};
    const bool stopping = watch(&tree);
    if (!tree_kill(&tree, io_now_ms() + KILL_MS)) {
        give_up("a process that it left cannot be killed; end that, then start the service");
    }
    tree_finish(&tree);
    const int code = WIFEXITED(tree.main_status) ? WEXITSTATUS(tree.main_status) : 0;
    if (!stopping && (code == EXIT_FAILURE || code == EXIT_USAGE)) {
        give_up("it has reported a fault; correct that, then start the service");
    }
    if (stopping || await_signal(false, PAUSE_MS)) {
        exit(EXIT_SUCCESS);
    }
}

/* The service manager knows only the supervisor, so it could not stop a server that outlived it. */
static void become_server(pid_t supervisor)
{
    if (!system_signal_when_orphaned(SIGKILL) || getppid() != supervisor) {
        give_up("it cannot be tied to its supervisor; start the service again");
    }
    signal(SIGCHLD, SIG_DFL);
    signals_prepare();
}

void supervise(void)
{
    const pid_t supervisor = getpid();
    if (!system_hide_process() || !system_become_reaper()) {
        give_up_at("take charge of its descendants", "run `sonbal doctor`");
    }
    tree_prepare_signals();
    for (unsigned brief_lives = 0;;) {
        /* The last server read the key through the same offset. */
        credential_rewind();
        const uint64_t start = io_now_ms();
        const pid_t server = fork();
        if (server == 0) {
            become_server(supervisor);
            return;
        }
        if (server < 0) {
            give_up_at("make its process", "raise the limits on processes and memory");
        }
        outlive(server);
        brief_lives = io_now_ms() - start < BRIEF_MS ? brief_lives + 1 : 0;
        if (brief_lives == BRIEF_LIVES_MAX) {
            give_up("it keeps ending soon after its start; find the cause, then start the service");
        }
        log_warning("the server ended, and nothing of it is left; starting another");
    }
}
