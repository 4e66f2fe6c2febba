/* A copy is poisoned by mapping fresh pages over it, which read as zeros. The kernel backs a fresh
 * page only when it is touched, so mincore tells of any later use. Unlike a page that faults, this
 * also catches a kept pointer that is only passed to a system call. */
#include "host/cli/check/loan.h"

#include "runtime/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* An older copy is examined and unmapped. */
enum { LOANS_KEPT = 4096 };

/* An inaccessible page lies before and after each one's `size` bytes. */
static struct loan {
    char *start;
    size_t size;
} loans[LOANS_KEPT];

static size_t loan_count;
static bool abused;

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *map(char *place, size_t size, int protection)
{
    char *const pages = mmap(place, size, protection,
                             MAP_PRIVATE | MAP_ANONYMOUS | (place != NULL ? MAP_FIXED : 0), -1, 0);
    if (pages == MAP_FAILED) {
        memory_exhausted();
    }
    return pages;
}

static void refresh(const struct loan *loan)
{
    map(loan->start, loan->size, PROT_READ | PROT_WRITE);
}

static void examine(const struct loan *loan)
{
    const size_t count = loan->size / page_size();
    unsigned char *const resident = memory_zeroed(count);
    bool touched = false;
    /* FreeBSD declares the vector as plain char. */
    mincore(loan->start, loan->size, (void *)resident);
    for (size_t index = 0; index < count; index++) {
        touched = touched || (resident[index] & 1U) != 0;
    }
    free(resident);
    if (touched) {
        abused = true;
        refresh(loan);
    }
}

const struct sonbal_output *loan_begin(const struct sonbal_output *output)
{
    const size_t page = page_size();
    struct loan *const loan = &loans[loan_count++ % LOANS_KEPT];
    if (loan->start != NULL) {
        examine(loan);
        munmap(loan->start - page, loan->size + 2 * page);
    }
    const size_t session_size = output->session_id != NULL ? strlen(output->session_id) + 1 : 0;
    loan->size = (sizeof *output + session_size + output->body_length + page - 1) / page * page;
    loan->start = map(NULL, loan->size + 2 * page, PROT_NONE) + page;
    refresh(loan);
    struct sonbal_output *const copy = memcpy(loan->start, output, sizeof *output);
    char *const body = loan->start + loan->size - output->body_length;
    if (output->body_length > 0) {
        copy->body = memcpy(body, output->body, output->body_length);
    }
    if (session_size > 0) {
        copy->session_id = memcpy(copy + 1, output->session_id, session_size);
    }
    return copy;
}

void loan_end(void)
{
    refresh(&loans[(loan_count - 1) % LOANS_KEPT]);
}

bool loan_was_abused(void)
{
    for (size_t index = 0; index < size_min(loan_count, LOANS_KEPT); index++) {
        examine(&loans[index]);
    }
    const bool found = abused;
    abused = false;
    return found;
}
