#include "runtime/base/abort_guard.h"

#include "runtime/base/io.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *last_words;

static _Noreturn void give_up(int signal)
{
    (void)signal;
    io_write_all(STDERR_FILENO, last_words, strlen(last_words));
    _exit(EXIT_FAILURE);
}

void abort_guard_run(bool (*step)(void), const char *message)
{
    struct sigaction previous;
    last_words = message;
    sigaction(SIGABRT, &(const struct sigaction){.sa_handler = give_up}, &previous);
    if (!step()) {
        give_up(SIGABRT);
    }
    sigaction(SIGABRT, &previous, NULL);
}
