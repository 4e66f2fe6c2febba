#include "runtime/sandbox/failure.h"

#include "runtime/base/buffer.h"
#include "runtime/task/task.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { END_BYTES = ENDING_DETAIL_BYTES / 2 - 4 };

static char failure[ENDING_DETAIL_BYTES];

bool sandbox_fail(const char *format, ...)
{
    if (failure[0] != '\0') {
        return false;
    }
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    /* The cause and the cure come after a path of any length, so the middle is what gives way. */
    if (text.length >= sizeof failure) {
        snprintf(failure, sizeof failure, "%.*s...%.*s", END_BYTES, text.data, END_BYTES,
                 text.data + text.length - END_BYTES);
    } else {
        snprintf(failure, sizeof failure, "%s", buffer_text(&text));
    }
    buffer_free(&text);
    return false;
}

bool sandbox_fail_to(const char *action, const char *object)
{
    return sandbox_fail("cannot %s %s: %s; put that right, and check with sonbal doctor", action,
                        object, strerror(errno));
}

bool sandbox_fail_if_unsure(const char *path)
{
    const bool unsure = errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EIO;
    return unsure && !sandbox_fail_to("look at", path);
}

const char *sandbox_failure(void)
{
    return failure[0] != '\0' ? failure : NULL;
}

void sandbox_failure_clear(void)
{
    failure[0] = '\0';
}
