#include "runtime/keeper/keeper.h"

#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/files/replace.h"
#include "runtime/sandbox/launcher.h"
#include "runtime/supervise/main_process.h"
#include "runtime/supervise/supervise.h"
#include "runtime/system/system.h"
#include "runtime/system/usage.h"
#include "runtime/task/wire.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* A file operation has no tree to end and ignores the socket, so it dies with the server. */
static void run_without_child(struct received_task *received, struct ending *ending)
{
    system_signal_when_orphaned(SIGKILL);
    ending->kind = ENDING_EXITED;
    ending->code = main_process_serve_file(&received->task, &received->descriptors);
    system_signal_when_orphaned(SIGCONT);
}

static void run(struct received_task *received)
{
    const uint64_t start = io_now_ms();
    struct ending ending = {0};
    if (received->task.options.kind == TASK_SANDBOX) {
        launcher_run(received, &ending);
    } else if (task_needs_no_child(&received->task)) {
        run_without_child(received, &ending);
    } else {
        supervise_task(received, &ending);
    }
    ending.duration_ms = io_now_ms() - start;
    supervise_report(REPORT_ENDED, &ending);
    replace_free_draft();
}

int keeper_main(char *const *arguments)
{
    if (arguments[1] != NULL) {
        return launcher_send_namespaces();
    }
    system_set_name(KEEPER_NAME);
    /* Commands inherit this, and one that has used up the memory is larger than its keeper. */
    system_prefer_for_oom_kill();
    /* SIGCONT, so that a keeper that was stopped still cleans up. */
    if (!system_hide_process() || !system_become_reaper() ||
        !system_signal_when_orphaned(SIGCONT)) {
        log_error("a keeper cannot take charge of its descendants: %s; run sonbal doctor",
                  strerror(errno));
        return EXIT_FAILURE;
    }
    tree_prepare_signals();
    bool open = true;
    while (open) {
        struct received_task received;
        open = wire_receive_task(KEEPER_SOCKET, &received);
        if (open && received.task_message.kind == TASK_MESSAGE_RUN) {
            run(&received);
            open = received.task.options.kind != TASK_SANDBOX;
        }
        wire_free_task(&received);
    }
    /* A SIGCONT would undo the stop that LeakSanitizer waits for, for ever, at exit. */
    system_signal_when_orphaned(0);
    return EXIT_SUCCESS;
}
