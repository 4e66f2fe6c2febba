#include "runtime/base/memory.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Noreturn void memory_exhausted(void)
{
    static const char line[] =
        "sonbal: out of memory; raise the memory limit, or lower max_work_slots\n";
    /* The log is built on this allocator, so the line is written here. A full pipe must not delay
     * the abort. */
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&output, 1, 0) != 0) {
        const ssize_t written = write(STDERR_FILENO, line, sizeof line - 1);
        (void)written;
    }
    abort();
}

static void *checked(void *memory)
{
    if (memory == NULL) {
        memory_exhausted();
    }
    return memory;
}

void *memory_allocate(size_t size)
{
    return checked(malloc(size > 0 ? size : 1));
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size > 0 ? size : 1));
}

void *memory_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size > 0 ? size : 1));
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text));
}
