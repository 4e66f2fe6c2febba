#include "runtime/sandbox/failure.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { END_BYTES = 250 };

void sandbox_fail(const char *format, ...)
{
    char text[4 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* A report holds only so much, and the cause and the cure come after a path of any length. */
    const size_t length = strlen(text);
    if (length > (size_t)2 * END_BYTES) {
        dprintf(STDERR_FILENO, "%.*s...%s", END_BYTES, text, text + length - END_BYTES);
    } else {
        dprintf(STDERR_FILENO, "%s", text);
    }
    _exit(EXIT_FAILURE);
}

void sandbox_fail_if_unsure(const char *path)
{
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EIO) {
        sandbox_fail_to("look at", path);
    }
}

void sandbox_fail_to(const char *action, const char *object)
{
    sandbox_fail("cannot %s %s: %s; put that right, and check with sonbal doctor", action, object,
                 strerror(errno));
}
