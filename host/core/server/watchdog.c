#include "host/core/server/watchdog.h"

#include "runtime/base/log.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static timer_t timer;
static atomic_bool armed;
static const char *last_words;
static size_t last_words_length;

static void on_alarm(int signal)
{
    struct pollfd log = {.fd = STDERR_FILENO, .events = POLLOUT};
    (void)signal;
    if (!armed) {
        return;
    }
    const ssize_t written = poll(&log, 1, 0) > 0 ? write(log.fd, last_words, last_words_length) : 0;
    (void)written;
    _exit(EXIT_FAILURE);
}

void watchdog_open(const char *message)
{
    const struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    const bool first = last_words == NULL;
    last_words = message;
    last_words_length = strlen(message);
    if (first && (sigaction(SIGALRM, &action, NULL) != 0 ||
                  timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)) {
        log_error("cannot make a timer: %s; raise the limit on pending signals", strerror(errno));
        exit(EXIT_FAILURE);
    }
}

void watchdog_arm(unsigned milliseconds)
{
    const struct itimerspec when = {
        .it_value = {(time_t)(milliseconds / 1000), (long)(milliseconds % 1000) * 1000000},
    };
    if (!atomic_exchange(&armed, true)) {
        timer_settime(timer, 0, &when, NULL);
    }
}

void watchdog_disarm(void)
{
    timer_settime(timer, 0, &(const struct itimerspec){{0}, {0}}, NULL);
    armed = false;
}
