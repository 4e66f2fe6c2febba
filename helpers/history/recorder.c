/* sonbal-recorder: takes the checkpoints for one `sonbal run`. host/layers/history/recorder.h has
 * the messages that it reads and answers on its standard input, which is a socket. */
#include "helpers/history/checkpoint.h"
#include "helpers/history/content.h"
#include "helpers/history/coverage.h"
#include "helpers/history/pending.h"
#include "helpers/history/running.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "host/layers/history/project.h"
#include "runtime/base/io.h"
#include "runtime/files/inode.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    QUEUE_DESCRIPTOR = 3,
    READ_BYTES = 16 * 1024,
    LOCK_ATTEMPT_MS = 100,
    LAST_LOCK_MS = 5000,
    /* After an event, so that a busy command does not wake this process for each of its writes. */
    GATHER_MS = 20,
    /* After this long with nothing to do, the memory of the last checkpoint is given back. */
    REST_MS = 500,
    /* How long a checkpoint goes on once the server has gone. */
    ORPHAN_MS = 5000,
    /* Longer than the timeout of the longest list of edits. */
    LAST_EDITS_MS = 600 * 1000,
};

static struct {
    bool is_prepared;
    bool has_session;
    bool said_quiet;
    uint64_t orphaned_ms;
} recorder;

static bool server_is_gone(void)
{
    struct pollfd socket = {STDIN_FILENO, POLLIN, 0};
    return poll(&socket, 1, 0) > 0 && (socket.revents & POLLHUP) != 0;
}

/* Only a client's work is worth finishing a checkpoint for, since nobody else knows of it. */
static bool should_go_on(const struct scan *scan)
{
    if (!server_is_gone()) {
        return true;
    }
    recorder.orphaned_ms = recorder.orphaned_ms != 0 ? recorder.orphaned_ms : io_now_ms();
    return scan != NULL && scan->step != NULL && scan->step->owner != OWNER_USER &&
           io_now_ms() - recorder.orphaned_ms < ORPHAN_MS;
}

static void send_message(json_t *message)
{
    struct buffer line = {0};
    recorder.said_quiet = json_is_true(json_object_get(message, "quiet"));
    value_append(&line, message);
    buffer_append_text(&line, "\n");
    io_write_all(STDIN_FILENO, line.data, line.length);
    buffer_free(&line);
    json_decref(message);
}

static bool lock(void)
{
    bool locked = false;
    while (!(locked = store_lock(LOCK_ATTEMPT_MS)) && store_problem() == NULL) {
        if (!should_go_on(NULL) && io_now_ms() - recorder.orphaned_ms > LAST_LOCK_MS) {
            store_fail("the history stayed locked");
        }
    }
    return locked;
}

static size_t place_of_work(json_int_t id)
{
    size_t index = 0;
    while (index < json_array_size(running_own()) &&
           project_number(json_array_get(running_own(), index), "id") != id) {
        index++;
    }
    return index;
}

/* Changes that were not recorded will be found later, mixed with others, so the first such work
 * stays on the list. */
static void remove_work(size_t place, bool was_recorded)
{
    bool some_is_lost = false;
    for (size_t index = 0; index < json_array_size(running_own()); index++) {
        some_is_lost |= json_is_true(json_object_get(json_array_get(running_own(), index), "lost"));
    }
    if (was_recorded || some_is_lost) {
        json_array_remove(running_own(), place);
    } else {
        json_object_set_new(json_array_get(running_own(), place), "lost", json_true());
    }
}

static void update_work(json_t *message, bool was_recorded)
{
    json_t *const begun = json_object_get(message, "begin");
    if (begun != NULL) {
        json_object_set_new(begun, "unsure", was_recorded ? NULL : json_true());
        json_array_append(running_own(), begun);
    } else if (json_object_get(message, "end") != NULL) {
        remove_work(place_of_work(project_number(message, "end")), was_recorded);
    }
    running_publish();
}

/* The server lets work start once it has waited long enough, and that work's changes can then be in
 * the step that was meant to come before it. */
static void disown_if_late(const json_t *message, int64_t step)
{
    const uint64_t deadline_ms = (uint64_t)project_number(message, "deadline_ms");
    if (step != 0 && deadline_ms != 0 && io_now_ms() >= deadline_ms) {
        STORE_RUN("UPDATE steps SET owner = ? WHERE step = ?", "ii", (int64_t)OWNER_UNKNOWN, step);
    }
}

static void take_checkpoint(json_t *message)
{
    json_t *const ending =
        json_object_get(message, "end") != NULL
            ? json_array_get(running_own(), place_of_work(project_number(message, "end")))
            : NULL;
    if (json_is_true(json_object_get(message, "brief"))) {
        json_object_del(ending, "job");
    }
    struct checkpoint checkpoint = {
        .ending = ending,
        .starts_session = !recorder.has_session,
        .on_progress = should_go_on,
    };
    const bool locked = lock();
    if (locked && checkpoint_take(&checkpoint)) {
        disown_if_late(message, checkpoint.step);
        if (checkpoint.starts_session) {
            running_set_session(store_meta("session"));
            recorder.has_session = true;
        }
    }
    const char *const problem = store_problem() != NULL ? store_problem()
                                : checkpoint.overflowed
                                    ? "the project has more files than history.max_bytes has room "
                                      "to list; raise it, or add folders to history.exclude"
                                    : NULL;
    update_work(message, store_problem() == NULL);
    pending_collect();
    const bool is_quiet = problem == NULL && pending_is_empty() && !checkpoint.has_others;
    json_t *const answer =
        json_pack("{s:b,s:b,s:o*,s:o}", "answer", true, "quiet", is_quiet, "problem",
                  value_of_text(problem), "lost", value_of_texts(&checkpoint.lost));
    if (store_problem() != NULL) {
        store_close();
    }
    if (locked) {
        store_unlock();
    }
    send_message(answer);
    strings_free(&checkpoint.lost);
}

static void handle(json_t *message)
{
    const json_t *const project = json_object_get(message, "project");
    if (project != NULL && !recorder.is_prepared) {
        checkpoint_prepare(project, true);
        recorder.is_prepared = true;
        if (json_is_true(json_object_get(message, "has_queue"))) {
            pending_use_queue(QUEUE_DESCRIPTOR);
        }
    } else if (project != NULL) {
        coverage_configure(project);
        store_close();
    }
    if (json_is_true(json_object_get(message, "look"))) {
        take_checkpoint(message);
    } else {
        update_work(message, true);
    }
}

/* Returns false once the server has gone. */
static bool read_messages(struct buffer *input)
{
    const ssize_t length = read(STDIN_FILENO, buffer_reserve(input, READ_BYTES), READ_BYTES);
    if (length <= 0) {
        return length < 0 && errno == EINTR;
    }
    buffer_commit(input, (size_t)length);
    for (const char *end = NULL; (end = memchr(input->data, '\n', input->length)) != NULL;) {
        const size_t size = (size_t)(end - input->data) + 1;
        json_t *const message = json_loadb(input->data, size, 0, NULL);
        buffer_drop(input, size);
        handle(message);
        json_decref(message);
    }
    return true;
}

static bool take_last_checkpoint(const json_t *ending)
{
    struct checkpoint checkpoint = {.ending = ending, .on_progress = should_go_on};
    recorder.orphaned_ms = 0;
    const bool taken = lock() && checkpoint_take(&checkpoint);
    store_unlock();
    strings_free(&checkpoint.lost);
    return taken;
}

/* A list of edits is finished even when its server has gone; see runtime/files/edit.c. */
static void await_edits(void)
{
    const uint64_t deadline_ms = io_now_ms() + LAST_EDITS_MS;
    int root = checkpoint_open_root();
    while (inode_is_in_use(root) && io_now_ms() < deadline_ms) {
        poll(NULL, 0, GATHER_MS);
    }
    io_close(&root);
}

/* A killed server's commands end with it, and what they did until then still becomes their step. */
static void finish(void)
{
    json_t *const work = running_own();
    json_t *const edits = json_array();
    for (size_t index = 0; index < json_array_size(work); index++) {
        json_t *const each = json_array_get(work, index);
        if (json_array_size(json_object_get(each, "paths")) > 1) {
            json_array_append(edits, each);
        } else {
            json_object_del(each, "paths");
        }
    }
    bool is_recorded = json_array_size(work) == 0 || take_last_checkpoint(NULL);
    if (is_recorded && json_array_size(edits) > 0) {
        json_array_clear(work);
        json_array_extend(work, edits);
        running_publish();
        await_edits();
    }
    for (size_t index = 0; is_recorded && index < json_array_size(edits); index++) {
        is_recorded = take_last_checkpoint(json_array_get(edits, index));
    }
    if (is_recorded) {
        running_leave();
    }
    json_decref(edits);
    store_close();
}

int main(void)
{
    struct buffer input = {0};
    json_set_alloc_funcs(memory_allocate, free);
    system_hide_process();
    bool is_gathering = false;
    bool is_rested = false;
    for (bool connected = true; connected;) {
        struct pollfd ready[] = {{STDIN_FILENO, POLLIN, 0}, {QUEUE_DESCRIPTOR, POLLIN, 0}};
        const nfds_t count = pending_has_queue() && !is_gathering ? 2 : 1;
        const int events = poll(ready, count, is_gathering ? GATHER_MS : is_rested ? -1 : REST_MS);
        is_rested = events == 0 && !is_gathering;
        if (is_rested) {
            content_release_memory();
            store_release_memory();
            system_return_memory();
        }
        if (ready[0].revents != 0) {
            connected = read_messages(&input);
        } else if (is_gathering) {
            /* The server takes an empty queue to mean that nothing has changed. */
            if (recorder.said_quiet) {
                send_message(json_pack("{s:b}", "quiet", false));
            }
            pending_collect();
        }
        is_gathering = ready[0].revents == 0 && ready[1].revents != 0;
    }
    finish();
    buffer_free(&input);
    return EXIT_SUCCESS;
}
