/* Watches a connector's trial from outside, to name a crash or a hang and to end what it leaves. */
#include "host/cli/commands/table.h"

#include "host/cli/arguments/connector_flags.h"
#include "host/cli/check/driver.h"
#include "host/cli/check/lifecycle_check.h"
#include "host/cli/doctor/diagnosis.h"
#include "host/core/connectors/credential.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/supervise/tree.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEP_MS = 5000, LOOK_MS = 100, LEFTOVERS_MS = 1000 };

/* Returns when the trial ends, or when one of its steps has taken too long. */
static void await_check(struct tree *tree, struct lifecycle_progress *progress, const char *driver)
{
    unsigned seen = 0;
    uint64_t deadline = io_now_ms() + STEP_MS;
    for (tree_reap(tree); !tree->main_ended && io_now_ms() < deadline; tree_reap(tree)) {
        if (driver != NULL && progress->driver == DRIVER_DUE) {
            driver_start(driver, progress);
        }
        tree_wait(-1, io_now_ms() + LOOK_MS);
        const unsigned reached = progress->step + progress->beats;
        if (reached != seen) {
            seen = reached;
            deadline = io_now_ms() + STEP_MS;
        }
    }
}

static void judge_ending(struct diagnosis *diagnosis, const struct tree *tree,
                         enum lifecycle_step step)
{
    const char *const name = lifecycle_step_names[step];
    if (!tree->main_ended) {
        diagnosis_report(diagnosis, name, SONBAL_CHECK_FAILED,
                         "never block the loop thread; wait with a watch, a timer or a thread",
                         "it hung for %d s", STEP_MS / 1000);
    } else if (WIFSIGNALED(tree->main_status)) {
        const char *const signal = system_signal_name(WTERMSIG(tree->main_status));
        diagnosis_report(
            diagnosis, name, SONBAL_CHECK_FAILED,
            "load it with `sonbal --connector` under a debugger. If it crashes only "
            "here, it reads past a body, which has no NUL, or uses an output after its callback",
            "it crashed with SIG%s", signal != NULL ? signal : "RT");
    } else if (step != LIFECYCLE_OVER) {
        diagnosis_report(diagnosis, name, SONBAL_CHECK_FAILED,
                         "return promptly from every callback, and never call exit", "%s",
                         step == LIFECYCLE_STOP || step == LIFECYCLE_DESTROY
                             ? "it blocked until the shutdown's 2 s were up, or called exit"
                             : "it ended the process");
    } else {
        diagnosis->failed = WEXITSTATUS(tree->main_status) != EXIT_SUCCESS;
    }
}

static int watch(pid_t child, struct lifecycle_progress *progress, const char *driver)
{
    struct diagnosis diagnosis = {0};
    struct tree tree = {.main = child};
    credential_close();
    tree_prepare_signals();
    await_check(&tree, progress, driver);
    judge_ending(&diagnosis, &tree, progress->step);
    const uint64_t deadline = io_now_ms() + LEFTOVERS_MS;
    for (; tree.main_ended && !tree.empty && io_now_ms() < deadline; tree_reap(&tree)) {
        tree_wait(-1, deadline);
    }
    if (driver != NULL && (progress->driver > DRIVER_DUE || !diagnosis.failed)) {
        driver_judge(&diagnosis, progress);
    }
    if (tree.main_ended && !tree.empty && progress->driver != DRIVER_RUNNING) {
        diagnosis_report_problem(&diagnosis, lifecycle_step_names[LIFECYCLE_OVER],
                                 "a process was left running; end each in destroy");
    }
    tree_kill(&tree, io_now_ms() + STEP_MS);
    tree_finish(&tree);
    return diagnosis.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int check(const char *wanted, const char *driver)
{
    struct lifecycle_progress *const progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* A connector that reads standard input must not take what the user types next. */
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const bool ready = progress != MAP_FAILED && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
                       system_become_reaper();
    io_close(&nothing);
    if (ready) {
        progress->driver = driver != NULL ? DRIVER_AWAITED : DRIVER_NONE;
    }
    const pid_t child = ready ? fork() : -1;
    if (child < 0) {
        log_error("cannot start the check: %s; run `sonbal doctor`", strerror(errno));
        return EXIT_FAILURE;
    }
    return child == 0 ? lifecycle_check_run(wanted, progress) : watch(child, progress, driver);
}

static int run(const struct invocation *invocation)
{
    const char *const program = invocation_value(invocation, "driver");
    char *const driver = program != NULL ? driver_locate(program) : NULL;
    system_hide_process(); /* This process holds the key too, for a moment. */
    const int status =
        (program == NULL || driver != NULL) && connector_flags_open_credentials(invocation)
            ? check(invocation->operands.items[0], driver)
            : EXIT_FAILURE;
    free(driver);
    return status;
}

const struct command command_connectors_check = {
    .name = "connectors check",
    .operands = "NAME|PATH",
    .summary = "test a connector against the SDK's rules",
    .details =
        "It really loads, starts, stops and unloads the connector, with your configuration,\n"
        "in a separate process, with a core that runs no command and reads no file.",
    .options = {(const struct command_option[]){
        {"driver", "PROGRAM", "run PROGRAM to send traffic; it must exit with 0", false},
        CONNECTOR_OPTION_CREDENTIAL_FILE,
        {0},
    }},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
