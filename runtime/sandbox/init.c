#include "runtime/sandbox/init.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/files/replace.h"
#include "runtime/files/secret_names.h"
#include "runtime/sandbox/attempts.h"
#include "runtime/sandbox/excess.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/filter.h"
#include "runtime/sandbox/landlock.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/quiet.h"
#include "runtime/sandbox/strays.h"
#include "runtime/supervise/main_process.h"
#include "runtime/supervise/supervise.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The only descriptors that it keeps, after the standard ones and KEEPER_SOCKET. */
enum { CONTROL = KEEPER_SOCKET + 1, CLOCK, CHANGES, DESCRIPTOR_COUNT };

static void tell(int control, enum init_message message, const char *text)
{
    char *const whole = text_format("%c%s", (char)message, text);
    /* The launcher must know that a task message was read, or it would have the task run again. */
    if (wire_send(control, bytes_of_text(whole), NULL) < 0 && message == INIT_TAKEN) {
        _exit(EXIT_FAILURE);
    }
    free(whole);
}

static _Noreturn void give_up(int control)
{
    tell(control, INIT_FAILED, sandbox_failure());
    _exit(EXIT_FAILURE);
}

/* The launcher's standard error is the server's log, and its /dev/null is on the host's mount. */
static bool keep_own_descriptors(const struct init_setup *setup)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int changes = path_cache_descriptor() >= 0 ? path_cache_descriptor() : null;
    int sources[DESCRIPTOR_COUNT] = {null,         null,   null, null, [CONTROL] = setup->control,
                                     setup->clock, changes};
    for (int index = 0; index < DESCRIPTOR_COUNT; index++) {
        sources[index] = fcntl(sources[index], F_DUPFD, DESCRIPTOR_COUNT);
        if (sources[index] < 0) {
            return sandbox_fail_to("keep", "the sandbox's descriptors");
        }
    }
    for (int index = 0; index < DESCRIPTOR_COUNT; index++) {
        if (dup2(sources[index], index) < 0) {
            _exit(EXIT_FAILURE);
        }
    }
    closefrom(DESCRIPTOR_COUNT);
    return true;
}

/* The launcher has emptied the bounding set, so exec cannot bring any back, even for root. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

static void confine(const struct init_setup *setup)
{
    const bool entered = (setup->network < 0 || setns(setup->network, CLONE_NEWNET) == 0 ||
                          sandbox_fail_to("join", "the sandbox's network")) &&
                         mount_tree_enter(setup->tree, setup->kind == TASK_COMMAND) &&
                         keep_own_descriptors(setup);
    if (!entered) {
        give_up(setup->control);
    }
    /* SIGCONT, so that even a stopped one ends its command when the server has gone too. */
    const bool confined =
        (drop_capabilities() && system_hide_process() && system_signal_when_orphaned(SIGCONT) &&
         setrlimit(RLIMIT_NOFILE, &setup->open_files) == 0) ||
        sandbox_fail_to("give up", "the launcher's privileges");
    struct descriptors listener = {{-1}, 0};
    if (!confined || !filter_apply(setup->kind == TASK_COMMAND ? listener.items : NULL)) {
        give_up(CONTROL);
    }
    if (setup->kind == TASK_COMMAND) {
        listener.count = listener.items[0] >= 0;
        if (wire_send(CONTROL, (struct bytes){&(char){INIT_CONFINED}, 1}, &listener) < 0) {
            _exit(EXIT_FAILURE);
        }
        wire_close_descriptors(&listener);
    }
}

void init_run_program(const struct init_setup *setup, const struct init_program *program)
{
    char *path = NULL;
    if (setns(setup->network, CLONE_NEWNET) == 0 && mount_tree_enter(setup->tree, false) &&
        dup2(program->input, STDIN_FILENO) >= 0 && dup2(program->output, STDOUT_FILENO) >= 0 &&
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0 && drop_capabilities() &&
        system_signal_when_orphaned(SIGKILL) && filter_apply(NULL) &&
        (path = path_search(SYSTEM_PATH, program->arguments[0])) != NULL) {
        closefrom(STDERR_FILENO + 1);
        execve(path, (char *const *)program->arguments, (char *const *)program->environment);
    }
    _exit(EXIT_FAILURE);
}

/* Waits for a task's socket, and reads its task message. Exits if there is none. */
static void receive_task(struct received_task *received)
{
    struct descriptors socket;
    uint64_t sent_ms = 0;
    if (wire_receive(CONTROL, &sent_ms, sizeof sent_ms, &socket) != sizeof sent_ms ||
        socket.count != 1 || dup2(socket.items[0], KEEPER_SOCKET) < 0) {
        _exit(EXIT_SUCCESS);
    }
    wire_close_descriptors(&socket);
    tell(CONTROL, INIT_TAKEN, "");
    if (!wire_receive_task(KEEPER_SOCKET, received) ||
        received->task_message.kind != TASK_MESSAGE_RUN) {
        _exit(EXIT_FAILURE);
    }
    uint64_t *const timeout_ms = &received->task.options.timeout_ms;
    const uint64_t waited_ms = io_now_ms() - sent_ms;
    *timeout_ms -= waited_ms < *timeout_ms ? waited_ms : *timeout_ms;
}

static void reopen(const char *path, mode_t rights)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
        (status.st_mode & rights) != rights) {
        chmod(path, (status.st_mode & ~(mode_t)S_IFMT) | rights);
    }
}

/* A command can close the workspace, its own home or /tmp, or a folder on the way to the workspace.
 * No later command could then start and open it again. */
static void reopen_folders(const struct layout *layout, const char *root)
{
    for (size_t index = 0; index < layout->count; index++) {
        const struct mount *const mount = &layout->mounts[index];
        if (mount->kind == MOUNT_PRIVATE) {
            reopen(mount->path, S_IRWXU);
        } else if (mount->kind == MOUNT_WRITE && path_beneath(mount->path, root) != NULL) {
            reopen(mount->path, S_IRUSR | S_IXUSR);
        }
    }
}

static void remark_if_hidden(const struct layout *layout, const struct task *task,
                             struct ending *ending)
{
    char *const spelled = text_format("%s/%s", task->root.path, task->arguments[0]);
    char *const real = realpath(spelled, NULL);
    const struct mount *const mount = layout_covering(layout, real != NULL ? real : spelled);
    char *const parent = path_parent(real != NULL ? real : spelled);
    int folder = real != NULL && secret_kind_of_name(path_last_name(real)) != SECRET_NONE
                     ? open(parent, O_PATH | O_CLOEXEC)
                     : -1;
    if (mount != NULL && mount->kind == MOUNT_MASK && !mount_covers_file(mount)) {
        snprintf(ending->detail, sizeof ending->detail,
                 "The sandbox's policy hides %s: it looks empty, and cannot be changed.",
                 mount->path);
    } else if (folder >= 0 && secret_is_covered(folder, path_last_name(real))) {
        snprintf(
            ending->detail, sizeof ending->detail,
            "The sandbox hides what the user keeps in %s, and shows a read-only copy %s.", real,
            secret_kind_of_name(path_last_name(real)) == SECRET_LINES ? "without its logins"
                                                                      : "of what git's HEAD has");
    }
    io_close(&folder);
    free(parent);
    free(real);
    free(spelled);
}

static void serve_file(const struct layout *layout, const struct received_task *received,
                       struct ending *ending)
{
    ending->kind = ENDING_EXITED;
    ending->code = main_process_serve_file(&received->task, &received->descriptors);
    remark_if_hidden(layout, &received->task, ending);
}

static void run_command(struct landlock *landlock, struct received_task *received,
                        struct ending *ending)
{
    const struct layout *const layout = landlock->layout;
    if (!landlock_close_host_sockets(landlock)) {
        give_up(CONTROL);
    }
    struct timespec start;
    clock_gettime(CLOCK_REALTIME_COARSE, &start);
    supervise_task(received, ending);
    attempts_collect(CONTROL, ending);
    reopen_folders(layout, received->task.root.path);
    excess_note_command(CLOCK);
    struct buffer note = {0};
    buffer_append_text(&note, layout->remark != NULL ? layout->remark : "");
    strays_describe(layout, received->task.root.path, start, &note);
    if (note.length > 0) {
        snprintf(ending->detail, sizeof ending->detail, "%.*s",
                 (int)text_fit(buffer_bytes(&note), sizeof ending->detail - 1), note.data);
    }
    buffer_free(&note);
}

/* The result waits until the launcher has dealt with what the task left. */
static void await_settling(struct ending *ending)
{
    char note[ENDING_DETAIL_BYTES + 1] = "";
    tell(CONTROL, INIT_SETTLING, "");
    while (recv(CONTROL, note, sizeof note - 1, 0) < 0 && errno == EINTR) {
    }
    ending_add_detail(ending, note);
}

void init_run(const struct init_setup *setup)
{
    const struct layout *const layout = &setup->tree->layout;
    confine(setup);
    struct landlock landlock = {.layout = layout};
    if (setup->kind == TASK_COMMAND) {
        landlock = landlock_prepare(layout, setup->network < 0);
    }
    do {
        struct received_task received;
        struct ending ending = {0};
        receive_task(&received);
        const uint64_t start_ms = io_now_ms();
        reopen_folders(layout, received.task.root.path);
        if (setup->kind == TASK_FILE) {
            serve_file(layout, &received, &ending);
        } else {
            run_command(&landlock, &received, &ending);
        }
        ending.duration_ms = io_now_ms() - start_ms;
        if (task_may_write(&received.task.options) && !quiet_holds(CHANGES)) {
            await_settling(&ending);
        }
        tell(CONTROL, INIT_DONE, "");
        supervise_report(REPORT_ENDED, &ending);
        replace_free_draft();
        wire_free_task(&received);
    } while (setup->kind == TASK_FILE && dup2(STDIN_FILENO, KEEPER_SOCKET) >= 0);
    /* Taking the namespaces down would occupy a processor that the reply needs. */
    poll(NULL, 0, 1);
    _exit(EXIT_SUCCESS);
}
