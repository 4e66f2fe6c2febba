#include "host/core/connectors/callback.h"

#include "host/core/connectors/misuse.h"
#include "net/thread.h"
#include "runtime/base/log.h"
#include "runtime/system/system.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TICK_MS = 250,
    /* start may wait for a key's writer. */
    START_BLOCKING_MS = 10000,
    BLOCKS_LOGGED = 20,
    FRAMES_MAX = 64,
    TRACE_SECONDS = 2,
};

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};

static struct {
    struct connector *_Atomic connector; /* NULL between callbacks. */
    const char *_Atomic name;
    atomic_uint serial;
    atomic_bool is_watched; /* Otherwise the thread sleeps on `wake`, so an idle server rests. */
    sem_t wake;
    struct sigaction earlier[COUNT_OF(crash_signals)];
} callback = {.is_watched = true};

void callback_enter(struct connector *connector, const char *name)
{
    callback.serial++;
    callback.name = name;
    callback.connector = connector;
    if (!callback.is_watched && !atomic_exchange(&callback.is_watched, true)) {
        sem_post(&callback.wake);
    }
}

void callback_leave(void)
{
    callback.connector = NULL;
}

static void report_block(struct connector *connector, const char *name, unsigned milliseconds)
{
    if (atomic_fetch_add(&connector->blocks, 1) < BLOCKS_LOGGED) {
        log_warning("the %s connector has blocked the event loop in %s for %u ms, and no client is "
                    "served meanwhile; its author must wait with a watch, a timer or a thread",
                    connector->library.descriptor.name, name, milliseconds);
    }
}

/* It counts its own ticks, and reads no clock, so that a process that was suspended is not blamed.
 */
static void *watch(void *unused)
{
    for (unsigned seen = callback.serial, waited = 0;;) {
        poll(NULL, 0, TICK_MS);
        struct connector *const connector = callback.connector;
        const char *const name = callback.name;
        const unsigned serial = callback.serial;
        waited = serial == seen ? waited + TICK_MS : 0;
        seen = serial;
        if (connector == NULL && waited > 0) {
            callback.is_watched = false;
            if (callback.serial == seen || atomic_exchange(&callback.is_watched, true)) {
                sem_wait(&callback.wake);
            }
            seen = callback.serial;
            waited = 0;
        } else if (connector != NULL &&
                   waited ==
                       (strcmp(name, "start") == 0 ? START_BLOCKING_MS : CALLBACK_BLOCKING_MS)) {
            report_block(connector, name, waited);
        }
    }
    return unused;
}

/* The connector whose code is on this thread's stack, or NULL. Tracing is not safe in a signal
 * handler, so an alarm ends the process if it deadlocks. */
static const struct connector *find_on_stack(void)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
    alarm(TRACE_SECONDS);
    void *frames[FRAMES_MAX];
    const size_t count = (size_t)backtrace(frames, FRAMES_MAX);
    const struct connector *found = NULL;
    for (size_t index = 0; index < count && found == NULL; index++) {
        Dl_info place;
        found = dladdr(frames[index], &place) != 0 ? connector_latest() : NULL;
        while (found != NULL &&
               (found->library.path == NULL || strcmp(found->library.path, place.dli_fname) != 0)) {
            found = found->previous;
        }
    }
    alarm(0);
    return found;
}

/* The heap may be broken, so this allocates nothing. */
static void say_last_words(const struct connector *connector, const char *deed, const char *detail,
                           const char *place)
{
    const char *const parts[] = {
        "sonbal: the ", connector->library.descriptor.name,
        " connector ",  deed,
        detail,         " in ",
        place,          ", which ends the server; report that to its author\n"};
    char line[512];
    size_t length = 0;
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        const size_t size = size_min(strlen(parts[index]), sizeof line - length);
        memcpy(line + length, parts[index], size);
        length += size;
    }
    struct pollfd log = {.fd = STDERR_FILENO, .events = POLLOUT};
    const ssize_t written = poll(&log, 1, 0) > 0 ? write(log.fd, line, length) : 0;
    (void)written;
}

static void on_crash(int number, siginfo_t *details, void *context)
{
    (void)context;
    for (size_t index = 0; index < COUNT_OF(crash_signals); index++) {
        sigaction(crash_signals[index], &callback.earlier[index], NULL);
    }
    const bool on_loop = connector_on_loop_thread();
    const bool was_sent = details->si_code == SI_USER && details->si_pid != getpid();
    const struct connector *const connector = was_sent  ? NULL
                                              : on_loop ? callback.connector
                                                        : find_on_stack();
    if (connector != NULL) {
        say_last_words(connector, "crashed with SIG", system_signal_name(number),
                       on_loop ? callback.name : "a thread of its own");
    }
    /* It stays pending until this returns, and then gets its earlier handling. */
    raise(number);
}

static void on_process_exit(void)
{
    const struct connector *const connector = callback.connector;
    if (connector != NULL && connector_on_loop_thread()) {
        say_last_words(connector, "called exit", "", callback.name);
    }
}

void callback_watch(void)
{
    /* A callback that has overflowed the loop's stack leaves the handler no room there. */
    static char spare_stack[64 * 1024];
    stack_t stack = {0};
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    }
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t index = 0; index < COUNT_OF(crash_signals); index++) {
        sigaction(crash_signals[index], &action, &callback.earlier[index]);
    }
    atexit(on_process_exit);

    /* Without the thread the server serves all the same. */
    pthread_t thread;
    if (sem_init(&callback.wake, 0, 0) == 0 && net_thread_start(&thread, watch, NULL) == 0) {
        pthread_detach(thread);
    }
}
