#include "host/layers/history/git_check.h"

#include "host/base/config/folders.h"
#include "runtime/base/offload.h"
#include "runtime/git/record.h"
#include "runtime/git/writers.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum { LOOK_MS = 60 * 1000, DISK_MS = 20 * 1000 };

/* It is apart from the check, since a thread that has timed out may still be using it. */
struct git_check_lock {
    struct offload taking;
    struct offload dropping;
    unsigned users;
    struct git_check *check;
    char *store;
    struct root root;
    struct git_writer writer;
    int error;
    bool is_settled;
};

/* The launcher looks before any task. This one only asks where the root is. */
static void look(struct git_check *check, void (*on_settled)(struct work_observer *observer))
{
    struct work *const work = work_create(check->tool);
    work->options.kind = TASK_FILE;
    work->options.timeout_ms = LOOK_MS;
    work->options.file = (struct file_request){.operation = FILE_READ, .only_locates = true};
    work->captures[STREAM_OUTPUT].head_limit = sizeof(struct file_answer) + PATH_MAX;
    work->is_search = true;
    strings_add(&work->arguments, ".");
    check->look = work;
    check->observer.on_settled = on_settled;
    work_start_in(work, workspace_locked(), &check->observer);
}

static void release(struct git_check_lock *lock)
{
    if (--lock->users == 0) {
        git_writer_free(&lock->writer);
        free(lock->store);
        free(lock);
    }
}

static void release_taking(struct offload *offload)
{
    release(CONTAINER_OF(offload, struct git_check_lock, taking));
}

static void release_dropping(struct offload *offload)
{
    release(CONTAINER_OF(offload, struct git_check_lock, dropping));
}

static void take(struct offload *offload)
{
    struct git_check_lock *const lock = CONTAINER_OF(offload, struct git_check_lock, taking);
    lock->error = git_writer_begin(&lock->writer, lock->store, &lock->root) ? 0 : errno;
    offload->retry = lock->error == EWOULDBLOCK;
}

static void on_taken(struct offload *offload, bool timed_out)
{
    struct git_check_lock *const lock = CONTAINER_OF(offload, struct git_check_lock, taking);
    const int error = timed_out ? ETIMEDOUT : lock->error;
    lock->users += error == 0;
    lock->check->on_begun(lock->check, error);
}

static void drop(struct offload *offload)
{
    struct git_check_lock *const lock = CONTAINER_OF(offload, struct git_check_lock, dropping);
    git_writer_end(&lock->writer, lock->is_settled);
}

static void on_dropped(struct offload *offload, bool timed_out)
{
    (void)timed_out;
    struct git_check *const check = CONTAINER_OF(offload, struct git_check_lock, dropping)->check;
    check->on_ended(check);
}

/* If this look has failed, the next is only stricter. */
static void on_first_look(struct work_observer *observer)
{
    struct git_check *const check = CONTAINER_OF(observer, struct git_check, observer);
    work_release(check->look);
    check->lock = memory_allocate(sizeof *check->lock);
    *check->lock = (struct git_check_lock){
        .taking = {.run = take, .done = on_taken, .release = release_taking},
        .dropping = {.run = drop, .done = on_dropped, .release = release_dropping},
        .users = 1,
        .check = check,
        .store = folders_state_entry(GIT_STORES, workspace_locked()->root.path),
        .root = workspace_locked()->root,
        .writer = {.shared = -1, .own = -1},
    };
    offload_perform(&check->lock->taking, DISK_MS);
}

static void on_last_look(struct work_observer *observer)
{
    struct git_check *const check = CONTAINER_OF(observer, struct git_check, observer);
    check->lock->is_settled =
        check->look->state == WORK_ENDED && check->look->ending.kind == ENDING_EXITED;
    work_release(check->look);
    offload_perform(&check->lock->dropping, DISK_MS);
}

void git_check_begin(struct git_check *check)
{
    look(check, on_first_look);
}

void git_check_end(struct git_check *check)
{
    look(check, on_last_look);
}
