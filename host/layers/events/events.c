/* Events wait in a queue, and a thread writes them in batches, so a slow disk delays no work. */
#include "host/layers/events/events.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/base/text/timestamp.h"
#include "host/layers/events/journal.h"
#include "net/thread.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

enum { QUEUE_BYTES_MAX = 4 * 1024 * 1024, BATCH_NS = 20 * 1000000, FLUSH_NS = 500 * 1000000 };

enum writer_state {
    WRITER_STARTING,
    WRITER_IDLE,
    WRITER_WRITING,
    WRITER_RESTING, /* After a batch. An event need not wake it, which keeps events cheap. */
};

struct batch {
    struct buffer lines;
    uint64_t count;
};

static struct {
    uv_mutex_t mutex;
    uv_cond_t wake;
    uv_cond_t drained;
    enum writer_state state;
    struct batch queue;
    uint64_t lost; /* Since the last batch that was written. */
    bool flushing;
    bool hurried; /* The queue holds an event that is not to wait for a batch. */
} writer;

static char *agent;

static json_t *event_make(const char *event)
{
    return json_pack("{s:i,s:s,s:i,s:s}", "v", EVENTS_VERSION, "time",
                     timestamp_format(timestamp_now()).text, "pid", (int)getpid(), "event", event);
}

static void append_line(struct buffer *lines, json_t *event, json_t *fields)
{
    json_object_update_missing_new(event, fields);
    value_append(lines, event);
    buffer_append_text(lines, "\n");
    json_decref(event);
}

static bool write_batch(struct batch *batch, uint64_t lost)
{
    static bool failing;
    if (lost > 0) {
        append_line(&batch->lines, event_make("lost"),
                    json_pack("{s:I}", "count", (json_int_t)lost));
    }
    const bool written = journal_append(buffer_bytes(&batch->lines));
    if (!written && !failing) {
        const int error = errno;
        char *const path = journal_path(0);
        log_warning("%s: cannot write the event log: %s; work goes on unrecorded until %s, or "
                    "--state-dir names another folder",
                    path, locked_file_lock_error(error),
                    error == ETIMEDOUT ? "that lock is free" : "there is room and access there");
        free(path);
    }
    failing = !written;
    buffer_free(&batch->lines);
    return written;
}

static void *write_batches(void *unused)
{
    uv_mutex_lock(&writer.mutex);
    for (;;) {
        while (writer.queue.count == 0) {
            writer.state = WRITER_IDLE;
            uv_cond_wait(&writer.wake, &writer.mutex);
        }
        struct batch batch = writer.queue;
        const uint64_t lost = writer.lost;
        writer.queue = (struct batch){0};
        writer.hurried = false;
        writer.state = WRITER_WRITING;
        uv_mutex_unlock(&writer.mutex);
        const bool written = write_batch(&batch, lost);
        uv_mutex_lock(&writer.mutex);
        writer.lost = written ? writer.lost - lost : writer.lost + batch.count;
        writer.state = WRITER_RESTING;
        uv_cond_signal(&writer.drained);
        if (!writer.flushing && !writer.hurried) {
            uv_cond_timedwait(&writer.wake, &writer.mutex, BATCH_NS);
        }
    }
    return unused;
}

/* The thread takes no signal, so a limit on file sizes is an error and not our end. */
static bool start_writer(void)
{
    static bool prepared;
    prepared = prepared || (uv_mutex_init(&writer.mutex) == 0 && uv_cond_init(&writer.wake) == 0 &&
                            uv_cond_init(&writer.drained) == 0);
    pthread_t thread;
    const int error = prepared ? net_thread_start(&thread, write_batches, NULL) : ENOMEM;
    if (error != 0 && writer.lost == 0) {
        log_warning("cannot start the event log's thread: %s; work goes on unrecorded until the "
                    "limit on processes allows it",
                    strerror(error));
    }
    return error == 0;
}

static bool running;
static bool silenced;

void events_silence(void)
{
    silenced = true;
}

void events_hurry(void)
{
    if (running) {
        uv_mutex_lock(&writer.mutex);
        writer.hurried = writer.queue.count > 0;
        uv_mutex_unlock(&writer.mutex);
        uv_cond_signal(&writer.wake);
    }
}

void events_record(const char *event, const char *root, json_t *fields)
{
    running = running || (settings()->event_log && !silenced && start_writer());
    if (!running) {
        writer.lost++;
        json_decref(fields);
        return;
    }
    json_t *const line = event_make(event);
    if (agent != NULL) {
        json_object_set_new(line, "agent", value_of_text(agent));
    }
    if (root != NULL) {
        json_object_set_new(line, "root", value_of_text(root));
    }
    uv_mutex_lock(&writer.mutex);
    if (writer.queue.lines.length < QUEUE_BYTES_MAX) {
        append_line(&writer.queue.lines, line, fields);
        writer.queue.count++;
    } else {
        json_decref(line);
        json_decref(fields);
        writer.lost++;
    }
    const bool asleep = writer.state == WRITER_IDLE;
    uv_mutex_unlock(&writer.mutex);
    if (asleep) {
        uv_cond_signal(&writer.wake);
    }
}

void events_flush(void)
{
    /* Several steps of one exit flush, and they share the time. */
    static uint64_t spent;
    if (!running || spent >= FLUSH_NS) {
        return;
    }
    const uint64_t start = uv_hrtime();
    const uint64_t deadline = start + FLUSH_NS - spent;
    uv_mutex_lock(&writer.mutex);
    writer.flushing = true;
    uv_cond_signal(&writer.wake);
    for (uint64_t now = uv_hrtime();
         now < deadline && (writer.queue.count > 0 || writer.state == WRITER_WRITING);
         now = uv_hrtime()) {
        uv_cond_timedwait(&writer.drained, &writer.mutex, deadline - now);
    }
    spent += uv_hrtime() - start;
    writer.flushing = false;
    uv_mutex_unlock(&writer.mutex);
}

void events_set_agent(const char *name)
{
    free(agent);
    agent = memory_copy_text(name);
}

const char *events_agent(void)
{
    return agent;
}
