#include "runtime/execution/pool.h"

#include "runtime/base/io.h"
#include "runtime/execution/sweep.h"
#include "runtime/system/spawn.h"
#include "runtime/system/system.h"
#include "runtime/task/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

enum { IDLE_MS = 30 * 1000, OPEN_FILES_WANTED = 16 * 1024 };

enum keeper_state {
    KEEPER_IDLE,
    KEEPER_LENT,
    KEEPER_LEAVING, /* Its socket is shut down, and it has yet to be reaped. */
    KEEPER_DEAD,    /* Reaped; its user waits for the sweep. */
};

struct keeper {
    TAILQ_ENTRY(keeper) link;
    enum keeper_state state;
    pid_t pid; /* -1 at the end of a route. */
    struct keeper_route *route;
    bool is_reusable;
    size_t sent; /* How much of its task message has left the server. */
    int socket;
    uv_poll_t poll;
    struct keeper_user *user;
    struct buffer unsent;
    struct report report;
    size_t report_length;
};

static struct {
    /* The most recently used come first, so that the others can be sent away. */
    TAILQ_HEAD(, keeper) keepers;
    /* Opened at the start, so that keepers are this image even after an upgrade replaced it. */
    int image;
    struct rlimit inherited_open_files;
    uv_timer_t idle_timer;
    void (*closed)(void);
} pool = {.keepers = TAILQ_HEAD_INITIALIZER(pool.keepers)};

static void on_socket(uv_poll_t *poll, int status, int events);

/* The descriptor stays open as long as its handle, because closing that takes whatever has the
 * number by then out of the loop's watch. */
static void send_away(struct keeper *keeper)
{
    keeper->state = KEEPER_LEAVING;
    uv_poll_stop(&keeper->poll);
    shutdown(keeper->socket, SHUT_RDWR);
}

static void on_closed(uv_handle_t *poll)
{
    struct keeper *const keeper = CONTAINER_OF(poll, struct keeper, poll);
    TAILQ_REMOVE(&pool.keepers, keeper, link);
    io_close(&keeper->socket);
    buffer_free(&keeper->unsent);
    free(keeper);
    if (pool.closed != NULL && TAILQ_EMPTY(&pool.keepers)) {
        pool.closed();
    }
}

static void lose(struct keeper *keeper)
{
    if (keeper->state == KEEPER_IDLE || keeper->state == KEEPER_LENT) {
        send_away(keeper);
        if (keeper->user != NULL) {
            keeper->user->on_lost(keeper->user);
        }
    }
}

void pool_dismiss(struct keeper *keeper)
{
    if (keeper->route != NULL) {
        keeper->route->on_silence(keeper->route);
    } else if (keeper->state != KEEPER_DEAD) {
        kill(keeper->pid, SIGKILL);
    }
    lose(keeper);
}

static struct keeper *find_living(pid_t pid)
{
    struct keeper *keeper = NULL;
    TAILQ_FOREACH (keeper, &pool.keepers, link) {
        if (keeper->pid == pid && keeper->state != KEEPER_DEAD) {
            break;
        }
    }
    return keeper;
}

static bool is_keeper(pid_t pid)
{
    return find_living(pid) != NULL;
}

static void on_keeper_stopped(pid_t pid)
{
    pool_dismiss(find_living(pid));
}

static void on_keeper_reaped(pid_t pid)
{
    struct keeper *const keeper = find_living(pid);
    lose(keeper);
    keeper->state = KEEPER_DEAD;
    if (keeper->user != NULL) {
        sweep_start();
    } else {
        uv_close((uv_handle_t *)&keeper->poll, on_closed);
    }
}

static void on_swept(uint32_t killed)
{
    struct keeper *keeper = NULL;
    TAILQ_FOREACH (keeper, &pool.keepers, link) {
        struct keeper_user *const user = keeper->user;
        if (keeper->state == KEEPER_DEAD && user != NULL) {
            keeper->user = NULL;
            uv_close((uv_handle_t *)&keeper->poll, on_closed);
            user->on_swept(user, killed);
        }
    }
}

static void send_away_idle(size_t kept)
{
    struct keeper *keeper = NULL;
    size_t seen = 0;
    TAILQ_FOREACH (keeper, &pool.keepers, link) {
        if (keeper->state == KEEPER_IDLE && ++seen > kept) {
            send_away(keeper);
        }
    }
}

static void on_idle(uv_timer_t *timer)
{
    (void)timer;
    send_away_idle(1);
}

static void take_back(struct keeper *keeper)
{
    keeper->user = NULL;
    if (keeper->route != NULL) {
        keeper->state = KEEPER_DEAD;
        io_close(&keeper->route->socket);
        keeper->route->on_returned(keeper->route);
        uv_close((uv_handle_t *)&keeper->poll, on_closed);
        return;
    }
    keeper->state = KEEPER_IDLE;
    TAILQ_REMOVE(&pool.keepers, keeper, link);
    TAILQ_INSERT_HEAD(&pool.keepers, keeper, link);
    if (pool.closed != NULL || keeper->unsent.length > 0 || !keeper->is_reusable) {
        send_away(keeper);
    } else if (TAILQ_NEXT(keeper, link) != NULL && !uv_is_active((uv_handle_t *)&pool.idle_timer)) {
        uv_timer_start(&pool.idle_timer, on_idle, IDLE_MS, 0);
    }
}

static void receive(struct keeper *keeper)
{
    const ssize_t count = read(keeper->socket, (char *)&keeper->report + keeper->report_length,
                               sizeof keeper->report - keeper->report_length);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
        return;
    }
    keeper->report_length += count > 0 ? (size_t)count : 0;
    if (count > 0 && keeper->report_length < sizeof keeper->report) {
        return;
    }
    const struct report report = keeper->report;
    struct keeper_user *const user = keeper->user;
    keeper->report_length = 0;
    if (count <= 0 || user == NULL || !wire_report_is_valid(&report)) {
        pool_dismiss(keeper);
        return;
    }
    if (report.kind == REPORT_ENDED) {
        take_back(keeper);
    }
    user->on_report(user, &report);
}

static void watch_socket(struct keeper *keeper)
{
    const int events = UV_READABLE | (keeper->unsent.length > 0 ? UV_WRITABLE : 0);
    uv_poll_start(&keeper->poll, events, on_socket);
}

static void send_unsent(struct keeper *keeper)
{
    /* After an error, the socket reads as closed. */
    const ssize_t count = wire_send(keeper->socket, buffer_bytes(&keeper->unsent), NULL);
    keeper->sent += count > 0 ? (size_t)count : 0;
    buffer_drop(&keeper->unsent, count > 0 ? (size_t)count : 0);
    if (keeper->unsent.length == 0) {
        buffer_free(&keeper->unsent);
    }
    watch_socket(keeper);
}

static void on_socket(uv_poll_t *poll, int status, int events)
{
    struct keeper *const keeper = CONTAINER_OF(poll, struct keeper, poll);
    if (status < 0) {
        pool_dismiss(keeper);
    } else if ((events & UV_READABLE) != 0) {
        receive(keeper);
    } else {
        send_unsent(keeper);
    }
}

static pid_t spawn_keeper(int socket)
{
    static char name[] = KEEPER_NAME;
    char *const arguments[] = {name, NULL};
    char *const no_variables[] = {NULL};
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    const struct spawn_spec spec = {
        .image = pool.image,
        .arguments = arguments,
        .environment = no_variables,
        .descriptors = {null, null, STDERR_FILENO, [KEEPER_SOCKET] = socket},
        .descriptor_count = KEEPER_SOCKET + 1,
        .open_files = &pool.inherited_open_files,
    };
    pid_t pid = -1;
    const bool started = null >= 0 && spawn(&spec, &pid) == SPAWN_STARTED;
    io_close(&null);
    return started ? pid : -1;
}

/* Takes the server's end of a socket. Gives NULL and sets errno. */
static struct keeper *add_keeper(int socket, pid_t pid)
{
    struct keeper *const keeper = memory_zeroed(sizeof *keeper);
    keeper->socket = socket;
    keeper->pid = pid;
    if (uv_poll_init(uv_default_loop(), &keeper->poll, keeper->socket) != 0) {
        io_close(&keeper->socket);
        free(keeper);
        return NULL;
    }
    TAILQ_INSERT_HEAD(&pool.keepers, keeper, link);
    watch_socket(keeper);
    return keeper;
}

static struct keeper *start_keeper(void)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        return NULL;
    }
    const pid_t pid = spawn_keeper(sockets[1]);
    io_close(&sockets[1]);
    if (pid < 0) {
        io_close(&sockets[0]);
        return NULL;
    }
    /* A keeper that is not taken up sees its socket close, and exits. */
    return add_keeper(sockets[0], pid);
}

static bool lend(struct keeper *keeper, struct keeper_user *user, struct bytes task_message,
                 const struct descriptors *descriptors)
{
    const ssize_t count = wire_send(keeper->socket, task_message, descriptors);
    if (count < 0) {
        return false;
    }
    keeper->state = KEEPER_LENT;
    keeper->user = user;
    keeper->sent = (size_t)count;
    if ((size_t)count < task_message.length) {
        buffer_append(&keeper->unsent, task_message.data + count,
                      task_message.length - (size_t)count);
        watch_socket(keeper);
    }
    return true;
}

static bool lend_child(struct keeper *keeper, struct keeper_user *user, struct bytes task_message,
                       const struct descriptors *descriptors)
{
    const bool lent = lend(keeper, user, task_message, descriptors);
    const int error = errno;
    if (!lent) {
        pool_dismiss(keeper);
    }
    errno = error;
    return lent;
}

static struct keeper *lend_by_route(struct keeper_user *user, const struct task *task,
                                    struct bytes task_message,
                                    const struct descriptors *descriptors)
{
    struct keeper_route *const route = task->route;
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        return NULL;
    }
    route->socket = sockets[1];
    struct keeper *const keeper = route->keeper = add_keeper(sockets[0], -1);
    if (keeper != NULL && lend(keeper, user, task_message, descriptors) &&
        route->connect(route, task)) {
        keeper->route = route;
        return keeper;
    }
    io_close(&route->socket);
    if (keeper != NULL) {
        const int error = errno;
        keeper->state = KEEPER_DEAD;
        keeper->user = NULL;
        uv_close((uv_handle_t *)&keeper->poll, on_closed);
        errno = error;
    }
    return NULL;
}

struct keeper *pool_lend(struct keeper_user *user, const struct task *task,
                         struct bytes task_message, const struct descriptors *descriptors)
{
    if (task->route != NULL) {
        return lend_by_route(user, task, task_message, descriptors);
    }
    /* A launcher's memory is copied into every sandbox, so it must never have held another task. */
    const bool is_launcher = task->options.kind == TASK_SANDBOX;
    struct keeper *keeper = NULL;
    TAILQ_FOREACH (keeper, &pool.keepers, link) {
        if (!is_launcher && keeper->state == KEEPER_IDLE &&
            lend_child(keeper, user, task_message, descriptors)) {
            return keeper;
        }
    }
    keeper = start_keeper();
    if (keeper != NULL) {
        keeper->is_reusable = !is_launcher;
    }
    return keeper != NULL && lend_child(keeper, user, task_message, descriptors) ? keeper : NULL;
}

void pool_cancel(struct keeper *keeper)
{
    if (keeper->state == KEEPER_LENT && keeper->route != NULL) {
        /* Unlike a message, this can be seen by whoever started the keeper, too. */
        buffer_free(&keeper->unsent);
        watch_socket(keeper);
        shutdown(keeper->socket, SHUT_WR);
    } else if (keeper->state == KEEPER_LENT) {
        wire_append_cancel(&keeper->unsent);
        send_unsent(keeper);
    }
}

bool pool_task_is_unread(const struct keeper_route *route)
{
    int unread = 0;
    return route->keeper->state == KEEPER_LENT && ioctl(route->socket, FIONREAD, &unread) == 0 &&
           (size_t)unread == route->keeper->sent;
}

void pool_report_for(struct keeper_route *route, const struct ending *ending)
{
    struct keeper *const keeper = route->keeper;
    struct keeper_user *const user = keeper->user;
    struct report report = {0};
    while (report.kind != REPORT_ENDED &&
           recv(keeper->socket, &report, sizeof report, MSG_DONTWAIT) == sizeof report) {
    }
    const bool has_own = report.kind == REPORT_ENDED && wire_report_is_valid(&report);
    take_back(keeper);
    if (has_own || ending->kind != ENDING_KEEPER_LOST) {
        user->on_report(user, has_own ? &report : &(struct report){REPORT_ENDED, *ending});
    } else {
        user->on_swept(user, 0);
    }
}

bool pool_open(void)
{
    static const struct sweep_observer observer = {
        .is_keeper = is_keeper,
        .on_keeper_stopped = on_keeper_stopped,
        .on_keeper_reaped = on_keeper_reaped,
        .on_swept = on_swept,
    };
    pool.image = system_open_executable();
    if (pool.image < 0 || !system_hide_process() || !system_become_reaper() ||
        getrlimit(RLIMIT_NOFILE, &pool.inherited_open_files) != 0) {
        return false;
    }
    struct rlimit raised = pool.inherited_open_files;
    if (raised.rlim_cur < OPEN_FILES_WANTED) {
        raised.rlim_cur = raised.rlim_max < OPEN_FILES_WANTED ? raised.rlim_max : OPEN_FILES_WANTED;
        setrlimit(RLIMIT_NOFILE, &raised);
    }
    uv_timer_init(uv_default_loop(), &pool.idle_timer);
    return sweep_open(&observer);
}

void pool_close(void (*closed)(void))
{
    pool.closed = closed;
    send_away_idle(0);
    if (TAILQ_EMPTY(&pool.keepers)) {
        closed();
    }
}
