#include "runtime/sandbox/claims.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/inode.h"
#include "runtime/sandbox/written.h"
#include "runtime/system/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    CLAIMS_MAX = 1024,
    /* A call can fail, and inotify merges equal events, so an event may never come. */
    PATIENCE_MS = 1000,
    /* The kernel announces a close just before the file stops counting as open. */
    CLOSING_MS = 50,
    PASS_MS = 20,
    /* Past this in one pass, an ended command's files are not read, and so are hidden. */
    PASS_BYTES_MAX = 64 * 1024 * 1024,
    EVENT_READS_MAX = 64,
};

enum claim_state {
    CLAIM_EXPECTED, /* Nothing has happened to the file yet. */
    CLAIM_OPENED,   /* The last change came through a descriptor. */
    CLAIM_NAMED,    /* The last change was a link or a rename. */
    CLAIM_VOID,
};

struct claim {
    LIST_ENTRY(claim) link;
    enum claim_state state;
    char *path;
    pid_t owner;
    int watch; /* On its folder. Without one, only the time and the command's end settle it. */
    unsigned closes_due;
    unsigned names_due;
    uint64_t due_ms;
};

static struct {
    LIST_HEAD(, claim) list;
    size_t count;
    int inotify;
} claims = {.inotify = -1};

static struct claim *find(const char *path)
{
    struct claim *claim = LIST_FIRST(&claims.list);
    while (claim != NULL && strcmp(claim->path, path) != 0) {
        claim = LIST_NEXT(claim, link);
    }
    return claim;
}

static struct claim *begin(const char *path)
{
    char *const folder = path_parent(path);
    const uint32_t events = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO;
    claims.inotify = claims.inotify >= 0 ? claims.inotify : changes_open();
    struct claim *const claim = memory_allocate(sizeof *claim);
    *claim = (struct claim){
        .path = memory_copy_text(path),
        .watch = inotify_add_watch(claims.inotify, folder, events | IN_ONLYDIR | IN_DONT_FOLLOW),
    };
    LIST_INSERT_HEAD(&claims.list, claim, link);
    claims.count++;
    free(folder);
    return claim;
}

static bool can_open(const char *path, int flags)
{
    struct stat status;
    return lstat(path, &status) != 0 ? (flags & O_CREAT) != 0
                                     : S_ISREG(status.st_mode) && (flags & O_EXCL) == 0;
}

void claims_add(const struct trapped_write *write, const char *path, pid_t owner)
{
    const bool can_succeed = write->kind == WRITE_OPEN   ? can_open(path, write->flags)
                             : write->kind == WRITE_LINK ? io_is_missing(path)
                                                         : true;
    struct claim *claim = can_succeed ? find(path) : NULL;
    if (can_succeed && claim == NULL && claims.count < CLAIMS_MAX) {
        claim = begin(path);
    }
    if (write_trap_answer(write, 0) && claim != NULL) {
        ++*(write->kind == WRITE_OPEN ? &claim->closes_due : &claim->names_due);
        claim->owner = owner;
        claim->due_ms = io_now_ms() + PATIENCE_MS;
    }
}

bool claims_hold(const char *path)
{
    const struct claim *const claim = find(path);
    return claim != NULL && claim->state != CLAIM_VOID;
}

int claims_descriptor(void)
{
    return claims.inotify;
}

uint64_t claims_due_ms(void)
{
    uint64_t due_ms = UINT64_MAX;
    for (const struct claim *claim = LIST_FIRST(&claims.list); claim != NULL;
         claim = LIST_NEXT(claim, link)) {
        due_ms = claim->due_ms < due_ms ? claim->due_ms : due_ms;
    }
    return due_ms;
}

static enum claim_state take_event(struct claim *claim, uint32_t event)
{
    if ((event & (IN_CREATE | IN_MOVED_TO)) != 0 && claim->names_due > 0) {
        claim->names_due--;
        return CLAIM_NAMED;
    }
    if ((event & IN_MOVED_TO) != 0 || claim->closes_due == 0) {
        return CLAIM_VOID;
    }
    claim->closes_due -= (event & IN_CLOSE_WRITE) != 0;
    return CLAIM_OPENED;
}

static void take_events(void)
{
    alignas(struct inotify_event) char events[16 * 1024];
    ssize_t length = 0;
    for (int reads = 0;
         reads < EVENT_READS_MAX && (length = read(claims.inotify, events, sizeof events)) > 0;
         reads++) {
        for (size_t at = 0; at < (size_t)length;) {
            const struct inotify_event *const event = (const struct inotify_event *)(events + at);
            for (struct claim *claim = LIST_FIRST(&claims.list); claim != NULL;
                 claim = LIST_NEXT(claim, link)) {
                if ((event->mask & IN_Q_OVERFLOW) != 0) {
                    claim->state = CLAIM_VOID;
                } else if (claim->state != CLAIM_VOID && claim->watch == event->wd &&
                           event->len > 0 &&
                           strcmp(path_last_name(claim->path), event->name) == 0) {
                    claim->state = take_event(claim, event->mask);
                }
                /* Settling one claim takes in the events of those that have had their turn. */
                if (claim->state == CLAIM_VOID || claim->closes_due + claim->names_due == 0) {
                    claim->due_ms = 0;
                }
            }
            at += sizeof *event + event->len;
        }
    }
}

static bool stays_open_for_writing(const char *path, unsigned wait_ms)
{
    struct stat status;
    int file = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
                   ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    const uint64_t until_ms = io_now_ms() + wait_ms;
    bool is_open = false;
    while ((is_open = file >= 0 && !inode_lease(file) && errno == EAGAIN) &&
           io_now_ms() < until_ms) {
        nanosleep(&(struct timespec){.tv_nsec = 100L * 1000}, NULL);
    }
    io_close(&file);
    return is_open;
}

/* Returns whether the claim is over. */
static bool settle(struct claim *claim, bool is_finished, bool may_wait, size_t *bytes_read)
{
    const bool is_complete = claim->closes_due == 0 && claim->names_due == 0;
    if (claim->state == CLAIM_VOID) {
        return true;
    }
    if (!is_complete && !is_finished && io_now_ms() < claim->due_ms) {
        return false;
    }
    const bool must_be_closed = is_finished || (is_complete && claim->state == CLAIM_OPENED);
    if (stays_open_for_writing(claim->path, must_be_closed && may_wait ? CLOSING_MS : 0)) {
        /* Either two have had it open at once, or the command is not done with it. */
        claim->closes_due += claim->closes_due == 0;
        claim->due_ms = io_now_ms() + PATIENCE_MS;
        return must_be_closed;
    }
    struct buffer contents = {0};
    uint64_t digest = 0;
    const bool is_read =
        *bytes_read < PASS_BYTES_MAX && written_read(claim->path, &contents, &digest);
    *bytes_read += contents.length;
    buffer_free(&contents);
    /* What was read is the command's only if nothing else has been announced by now. */
    take_events();
    if (is_read && claim->state != CLAIM_VOID &&
        (claim->state != CLAIM_EXPECTED || claim->watch < 0)) {
        written_add(digest);
    }
    return true;
}

static void end(struct claim *claim, struct strings *ended)
{
    LIST_REMOVE(claim, link);
    claims.count--;
    const struct claim *other = LIST_FIRST(&claims.list);
    while (other != NULL && other->watch != claim->watch) {
        other = LIST_NEXT(other, link);
    }
    if (other == NULL && claim->watch >= 0) {
        inotify_rm_watch(claims.inotify, claim->watch);
    }
    strings_take(ended, claim->path);
    free(claim);
}

void claims_settle(pid_t finished, struct strings *ended)
{
    if (claims.inotify >= 0) {
        take_events();
    }
    /* No secret is covered meanwhile, so a long pass leaves what can wait to the next. */
    const uint64_t until_ms = io_now_ms() + PASS_MS;
    size_t bytes_read = 0;
    for (struct claim *claim = LIST_FIRST(&claims.list), *next; claim != NULL; claim = next) {
        next = LIST_NEXT(claim, link);
        const bool is_finished = claim->owner == finished;
        const bool has_time = io_now_ms() < until_ms;
        const bool is_urgent = is_finished || claim->state == CLAIM_VOID;
        if ((has_time || is_urgent) && settle(claim, is_finished, has_time, &bytes_read)) {
            end(claim, ended);
        }
    }
}
