#include "host/core/work/turn.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>

enum { WAIT_MS = 10 * 1000, ATTEMPT_MS = 100 };

struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct work *work;
    uint64_t deadline_ms;
};

/* One try for the lock. There is only one at a time, so waiting takes one worker thread at most. */
struct attempt {
    struct offload offload;
    uint64_t device; /* Roots on different disks have different locks. */
    int lock;
    bool busy;
};

static struct {
    TAILQ_HEAD(, waiter) queue;
    bool attempting;
    const struct work *holder;
    int lock;
} turns = {.queue = TAILQ_HEAD_INITIALIZER(turns.queue), .lock = -1};

static int take_lock(struct attempt *attempt, const char *kind)
{
    char *const folder = text_format("%s/writes", folders()->state);
    char *const path = text_format("%s/%" PRIx64 ".%s", folder, attempt->device, kind);
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    int lock = open(path, flags, 0600);
    if (lock < 0 && errno == ENOENT && io_make_folders(folder, 0700)) {
        lock = open(path, flags, 0600);
    }
    const uint64_t deadline = io_now_ms() + ATTEMPT_MS;
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || io_now_ms() >= deadline) {
            attempt->busy = errno == EWOULDBLOCK;
            io_close(&lock);
        }
        poll(NULL, 0, 1);
    }
    free(path);
    free(folder);
    return lock;
}

/* Whoever waits holds a second lock, so a busy server cannot take two turns in a row. */
static void run_attempt(struct offload *offload)
{
    struct attempt *const attempt = CONTAINER_OF(offload, struct attempt, offload);
    int next = take_lock(attempt, "next");
    attempt->lock = attempt->busy ? -1 : take_lock(attempt, "lock");
    io_close(&next);
}

static struct work *dequeue(struct waiter *waiter)
{
    struct work *const work = waiter->work;
    TAILQ_REMOVE(&turns.queue, waiter, link);
    free(waiter);
    return work;
}

/* Answering one work can queue another, so the search starts again each time. */
static struct waiter *first_to_give_up(void)
{
    struct waiter *waiter = NULL;
    TAILQ_FOREACH (waiter, &turns.queue, link) {
        if (waiter->work->cancelled || io_now_ms() >= waiter->deadline_ms) {
            break;
        }
    }
    return waiter;
}

static void advance(void);

/* If the state folder cannot hold a lock, as on a full disk, the write goes ahead without one. The
 * helper then still finds another server's change, and answers file_changed. */
static void on_attempted(struct offload *offload, bool timed_out)
{
    struct attempt *const attempt = CONTAINER_OF(offload, struct attempt, offload);
    if (timed_out || !attempt->busy) {
        struct work *const work = dequeue(TAILQ_FIRST(&turns.queue));
        turns.holder = work;
        if (!timed_out) {
            turns.lock = attempt->lock;
            attempt->lock = -1;
        }
        work_continue(work);
    } else {
        for (struct waiter *waiter = NULL; (waiter = first_to_give_up()) != NULL;) {
            struct work *const work = dequeue(waiter);
            if (work->cancelled) {
                work_continue(work);
            } else {
                work_refuse(work, "file_busy",
                            "another Sonbal server has kept its turn to write files for 10 s, and "
                            "nothing was written; try again, or have the user resume or end it");
            }
        }
    }
    turns.attempting = false;
    advance();
}

static void release_attempt(struct offload *offload)
{
    struct attempt *const attempt = CONTAINER_OF(offload, struct attempt, offload);
    io_close(&attempt->lock);
    free(attempt);
}

static void advance(void)
{
    if (turns.attempting || turns.holder != NULL || TAILQ_EMPTY(&turns.queue)) {
        return;
    }
    struct attempt *const attempt = memory_allocate(sizeof *attempt);
    *attempt = (struct attempt){
        .offload = {.run = run_attempt, .done = on_attempted, .release = release_attempt},
        .device = TAILQ_FIRST(&turns.queue)->work->workspace->root.identity.device,
        .lock = -1,
    };
    turns.attempting = true;
    offload_perform(&attempt->offload, WAIT_MS);
}

static void admit(struct work *work)
{
    const enum file_operation operation = work->options.file.operation;
    if (work->options.kind != TASK_FILE || (operation != FILE_WRITE && operation != FILE_EDIT)) {
        work_continue(work);
        return;
    }
    struct waiter *const waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct waiter){.work = work, .deadline_ms = io_now_ms() + WAIT_MS};
    TAILQ_INSERT_TAIL(&turns.queue, waiter, link);
    advance();
}

static void settle(const struct work *work)
{
    if (work == turns.holder) {
        turns.holder = NULL;
        io_close(&turns.lock);
        advance();
    }
}

const struct layer turn_layer = {.admit = admit, .settle = settle};
