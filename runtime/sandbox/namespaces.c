#include "runtime/sandbox/namespaces.h"

#include "runtime/base/io.h"
#include "runtime/execution/execution.h"
#include "runtime/sandbox/socket.h"
#include "runtime/sandbox/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <uv.h>

enum { BUILD_MS = 20 * 1000 };

#define FOR_EVER_MS (UINT64_MAX / 4)

enum launcher_state {
    LAUNCHER_BUILDING, /* The namespaces waits for on_built. */
    LAUNCHER_LATE,     /* The same, and it has been cancelled for taking too long. */
    LAUNCHER_SERVING,
};

/* The server's end of a launcher. It lasts until that process is gone, perhaps past its namespaces.
 */
struct launcher {
    enum launcher_state state;
    struct namespaces *namespaces; /* NULL once it has been told to stop. */
    struct execution_observer observer;
    struct execution *execution;
    int channel;
    struct descriptors view;
    uv_timer_t timer;
};

static struct launcher *launcher_of(struct execution_observer *observer)
{
    return CONTAINER_OF(observer, struct launcher, observer);
}

static char *out_of_resources(void)
{
    return text_format("cannot start the sandbox: %s; try again", strerror(errno));
}

static void on_output(struct execution_observer *observer, enum stream stream, struct bytes data)
{
    (void)observer;
    (void)stream;
    (void)data;
}

static void on_stuck(struct execution_observer *observer, const struct ending *ending)
{
    (void)observer;
    (void)ending;
}

static void on_late(uv_timer_t *timer)
{
    struct launcher *const launcher = CONTAINER_OF(timer, struct launcher, timer);
    launcher->state = LAUNCHER_LATE;
    execution_cancel(launcher->execution);
}

static void on_started(struct execution_observer *observer)
{
    struct launcher *const launcher = launcher_of(observer);
    struct namespaces *const namespaces = launcher->namespaces;
    char mark = 0;
    if (launcher->state != LAUNCHER_BUILDING) {
        return;
    }
    uv_timer_stop(&launcher->timer);
    launcher->state = LAUNCHER_SERVING;
    char *problem = NULL;
    if (wire_receive(launcher->channel, &mark, 1, &namespaces->descriptors) != 1 ||
        namespaces->descriptors.count != NAMESPACE_COUNT) {
        problem = out_of_resources();
        namespaces_close(namespaces);
    }
    namespaces->on_built(namespaces, problem);
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct launcher, timer));
}

static bool submit(struct sandboxed_task *task);

/* A task whose message is still unread has not begun, so another launcher can have it. */
static void settle_tasks(struct namespaces *namespaces, const struct launcher *launcher,
                         const struct ending *cause)
{
    const bool failed = cause->kind == ENDING_SANDBOX_FAILED;
    const struct ending lost = {.kind = ENDING_KEEPER_LOST};
    for (struct sandboxed_task *task = LIST_FIRST(&namespaces->tasks), *next; task != NULL;
         task = next) {
        next = LIST_NEXT(task, link);
        if (task->launcher != launcher) {
            continue;
        }
        const bool may_repeat =
            !failed && !task->is_resubmitted && pool_task_is_unread(&task->route);
        task->is_resubmitted = true;
        task->request.sent_ms = io_now_ms();
        if (!may_repeat || !submit(task)) {
            task->launcher = NULL;
            pool_report_for(&task->route, failed ? cause : &lost);
        }
    }
}

static void on_gone(struct execution_observer *observer, const struct ending *ending)
{
    struct launcher *const launcher = launcher_of(observer);
    struct namespaces *const namespaces = launcher->namespaces;
    io_close(&launcher->channel);
    wire_close_descriptors(&launcher->view);
    uv_close((uv_handle_t *)&launcher->timer, on_timer_closed);
    if (namespaces == NULL) {
        return;
    }
    namespaces->launcher = NULL;
    if (launcher->state == LAUNCHER_SERVING) {
        settle_tasks(namespaces, launcher, ending);
    } else if (launcher->state == LAUNCHER_LATE) {
        namespaces->on_built(namespaces,
                             text_format("bubblewrap did not start a sandbox in %d s; check it, "
                                         "and the disk, with sonbal doctor",
                                         BUILD_MS / 1000));
    } else {
        namespaces->on_built(
            namespaces, memory_copy_text(ending->kind == ENDING_SANDBOX_FAILED
                                             ? ending->detail
                                             : "the sandbox's launcher was ended while it started; "
                                               "try again, and check with sonbal doctor"));
    }
}

/* Returns false and sets errno. */
static bool start_launcher(struct namespaces *namespaces, enum launcher_state state)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, sockets) != 0) {
        return false;
    }
    struct launcher *const launcher = memory_allocate(sizeof *launcher);
    *launcher = (struct launcher){
        .state = state,
        .namespaces = namespaces,
        .observer = {on_started, on_output, on_gone, on_stuck},
        .channel = sockets[0],
    };
    const struct task task = {
        .options = {.kind = TASK_SANDBOX, .timeout_ms = FOR_EVER_MS},
        .root = {.path = namespaces->root},
        .cwd = ".",
        .arguments = namespaces->arguments.items,
        .streams = &(const struct task_streams){.input = sockets[1], .output = -1},
    };
    if (wire_send(launcher->channel, bytes_of_text("."), &namespaces->descriptors) == 1) {
        launcher->execution = execution_start(&task, bytes_of_text(""), &launcher->observer);
    }
    io_close(&sockets[1]);
    if (launcher->execution == NULL) {
        io_close(&launcher->channel);
        free(launcher);
        return false;
    }
    uv_timer_init(uv_default_loop(), &launcher->timer);
    if (state == LAUNCHER_BUILDING) {
        uv_timer_start(&launcher->timer, on_late, BUILD_MS, 0);
    }
    namespaces->launcher = launcher;
    return true;
}

char *namespaces_build(struct namespaces *namespaces, const struct namespaces_request *request)
{
    namespaces_close(namespaces);
    namespaces->root = memory_copy_text(request->root);
    strings_add(&namespaces->arguments, request->bubblewrap != NULL ? request->bubblewrap : "");
    strings_add(&namespaces->arguments, request->home != NULL ? request->home : "");
    return start_launcher(namespaces, LAUNCHER_BUILDING) ? NULL : out_of_resources();
}

void namespaces_stop_launcher(struct namespaces *namespaces)
{
    struct launcher *const launcher = namespaces->launcher;
    if (launcher != NULL) {
        execution_cancel(launcher->execution);
    }
    if (launcher != NULL && launcher->state == LAUNCHER_SERVING) {
        launcher->namespaces = NULL;
        namespaces->launcher = NULL;
    }
}

void namespaces_close(struct namespaces *namespaces)
{
    namespaces_stop_launcher(namespaces);
    wire_close_descriptors(&namespaces->descriptors);
    wire_close_descriptors(&namespaces->spare_socket);
    strings_free(&namespaces->arguments);
    free(namespaces->root);
    namespaces->root = NULL;
}

static int write_mount_rules(const struct sandbox_spec *sandbox_spec)
{
    struct buffer text = {0};
    strings_pack(&sandbox_spec->mount_rules, &text);
    int file = memfd_create("mount-rules", MFD_CLOEXEC);
    if (file >= 0 && !io_write_all(file, text.data, text.length)) {
        io_close(&file);
    }
    buffer_free(&text);
    return file;
}

static bool submit(struct sandboxed_task *task)
{
    struct namespaces *const namespaces = task->namespaces;
    if (namespaces->launcher == NULL && !start_launcher(namespaces, LAUNCHER_SERVING)) {
        return false;
    }
    int mount_rules = write_mount_rules(&task->sandbox_spec);
    const struct descriptors sent = {
        {[REQUEST_SOCKET] = task->route.socket, [REQUEST_MOUNT_RULES] = mount_rules},
        REQUEST_DESCRIPTOR_COUNT};
    const struct bytes request = {(const char *)&task->request, sizeof task->request};
    /* If the launcher has died, the task waits until it has been reaped, and goes to the next. */
    const bool submitted =
        mount_rules >= 0 && (wire_send(namespaces->launcher->channel, request, &sent) > 0 ||
                             errno == EPIPE || errno == ECONNRESET);
    io_close(&mount_rules);
    task->launcher = namespaces->launcher;
    return submitted;
}

static struct sandboxed_task *task_of(struct keeper_route *route)
{
    return CONTAINER_OF(route, struct sandboxed_task, route);
}

static void receive_views(struct launcher *launcher)
{
    struct descriptors view;
    char mark = 0;
    while (launcher->state == LAUNCHER_SERVING &&
           wire_receive(launcher->channel, &mark, 1, &view) == 1) {
        wire_close_descriptors(&launcher->view);
        launcher->view = view;
    }
}

bool namespaces_copy_view(const struct namespaces *namespaces, struct descriptors *view)
{
    const struct launcher *const launcher = namespaces->launcher;
    for (size_t index = 0; launcher != NULL && index < launcher->view.count; index++) {
        view->items[view->count] = fcntl(launcher->view.items[index], F_DUPFD_CLOEXEC, 0);
        view->count += view->items[view->count] >= 0;
    }
    if (view->count != VIEW_DESCRIPTOR_COUNT) {
        wire_close_descriptors(view);
    }
    return view->count > 0;
}

pid_t namespaces_process_of(const struct sandboxed_task *task)
{
    const int owner = task->launcher != NULL ? fcntl(task->route.socket, F_GETOWN) : 0;
    return owner > 0 ? owner : 0;
}

int namespaces_socket(struct namespaces *namespaces, int family, int type, int protocol)
{
    struct descriptors *const spare = &namespaces->spare_socket;
    return family == AF_INET && type == SOCK_STREAM && spare->count > 0
               ? spare->items[--spare->count]
               : socket_make_in(&namespaces->descriptors, family, type, protocol);
}

static void make_spare_socket(uv_timer_t *timer)
{
    struct namespaces *const namespaces = CONTAINER_OF(timer, struct launcher, timer)->namespaces;
    struct descriptors *const spare = namespaces != NULL ? &namespaces->spare_socket : NULL;
    if (spare != NULL && spare->count == 0) {
        spare->items[0] = socket_make_in(&namespaces->descriptors, AF_INET, SOCK_STREAM, 0);
        spare->count = spare->items[0] >= 0;
    }
}

static bool on_connect(struct keeper_route *route, const struct task *task)
{
    struct sandboxed_task *const sandboxed = task_of(route);
    sandboxed->request = (struct launch_request){
        .kind = task->options.kind,
        .has_host_network = sandboxed->sandbox_spec.has_host_network,
        .may_write = task_may_write(&task->options),
        .must_finish = task->options.kind == TASK_FILE && task->options.file.edit_count > 1,
        .sent_ms = io_now_ms(),
        .timeout_ms = task->options.timeout_ms,
        .root = task->root.identity,
    };
    const bool submitted = submit(sandboxed);
    if (submitted) {
        LIST_INSERT_HEAD(&sandboxed->namespaces->tasks, sandboxed, link);
    }
    return submitted;
}

/* The launcher answers for each process 1, so if a task gets no answer, the launcher hangs. */
static void on_silence(struct keeper_route *route)
{
    const struct launcher *const launcher = task_of(route)->launcher;
    task_of(route)->is_resubmitted = true;
    if (launcher != NULL) {
        execution_kill(launcher->execution);
    }
}

static void on_returned(struct keeper_route *route)
{
    struct launcher *const launcher = task_of(route)->namespaces->launcher;
    LIST_REMOVE(task_of(route), link);
    /* Making a socket takes a process, so the next one is made once the client has its answer. */
    if (launcher != NULL) {
        receive_views(launcher);
        uv_timer_start(&launcher->timer, make_spare_socket, 1, 0);
    }
}

void namespaces_admit(struct namespaces *namespaces, struct sandboxed_task *task)
{
    task->namespaces = namespaces;
    task->route = (struct keeper_route){
        .connect = on_connect, .on_silence = on_silence, .on_returned = on_returned};
}
