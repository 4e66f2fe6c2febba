#include "host/layers/output/snapshot_feed.h"

#include "host/base/text/screen.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* The worker threads serve the whole server, so a slow reader gets one only in turns. */
enum { TURN_MS = 50 };

struct snapshot_feed {
    struct offload offload;
    struct snapshot snapshot;
    size_t first;
    int read_end;
    int write_end;
    bool is_exact;
    bool is_running;
    bool is_ended;
    int error;

    /* These are the worker's during a turn. */
    size_t index;
    size_t end;
    size_t done;   /* How much of that extent has been written. */
    bool is_begun; /* The next two are set for that extent. */
    bool is_stripped;
    struct buffer stripped;
    struct escape_reader reader;
    int turn_error;
};

static bool needs_newline(const struct snapshot *snapshot, size_t index)
{
    return index + 1 < snapshot->count && snapshot_has_gap_before(snapshot, index + 1) &&
           !snapshot->extents[index].ends_line;
}

/* An extent without escape sequences goes to the pipe with no copy. Returns false and sets errno.
 */
static bool begin_extent(struct snapshot_feed *feed)
{
    if (snapshot_has_gap_before(&feed->snapshot, feed->index)) {
        feed->reader = (struct escape_reader){0};
    }
    feed->is_begun = true;
    feed->is_stripped = !feed->is_exact && (feed->snapshot.extents[feed->index].has_escape ||
                                            feed->reader.state != ESCAPE_NONE);
    struct buffer exact = {0};
    const bool is_read = !feed->is_stripped || snapshot_read(&feed->snapshot, feed->index, &exact);
    buffer_cut(&feed->stripped, 0);
    escapes_strip(&feed->reader, buffer_bytes(&exact), true, &feed->stripped);
    buffer_free(&exact);
    return is_read;
}

static ssize_t send_more(const struct snapshot_feed *feed, size_t length)
{
    if (feed->done == length) {
        return write(feed->write_end, "\n", 1);
    }
    return feed->is_stripped
               ? write(feed->write_end, feed->stripped.data + feed->done, length - feed->done)
               : snapshot_send(&feed->snapshot, feed->index, feed->done, feed->write_end);
}

static void run_turn(struct offload *offload)
{
    struct snapshot_feed *const feed = CONTAINER_OF(offload, struct snapshot_feed, offload);
    const struct snapshot *const snapshot = &feed->snapshot;
    const uint64_t deadline = io_now_ms() + TURN_MS;
    while (feed->index < feed->end && feed->turn_error == 0 && io_now_ms() < deadline) {
        if (!feed->is_begun && !begin_extent(feed)) {
            feed->turn_error = errno;
            break;
        }
        const size_t length =
            feed->is_stripped ? feed->stripped.length : snapshot->extents[feed->index].length;
        if (feed->done == length + needs_newline(snapshot, feed->index)) {
            feed->index++;
            feed->done = 0;
            feed->is_begun = false;
            continue;
        }
        const ssize_t count = send_more(feed, length);
        if (count > 0) {
            feed->done += (size_t)count;
        } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
            poll(&(struct pollfd){feed->write_end, POLLOUT, 0}, 1, TURN_MS);
        } else {
            feed->turn_error = count < 0 ? errno : EIO;
        }
    }
}

static void after_turn(struct offload *offload);

static void advance(struct snapshot_feed *feed)
{
    feed->error = feed->turn_error;
    feed->is_running = false;
    if (!feed->is_ended && feed->error == 0 && feed->index < feed->end) {
        feed->offload = (struct offload){.run = run_turn, .release = after_turn};
        feed->is_running = offload_start(&feed->offload, INT64_MAX);
        feed->error = feed->is_running ? 0 : EAGAIN;
    }
    if (!feed->is_running) {
        io_close(&feed->write_end);
    }
}

static void free_if_unused(struct snapshot_feed *feed)
{
    if (!feed->is_running && feed->is_ended) {
        snapshot_free(&feed->snapshot);
        buffer_free(&feed->stripped);
        free(feed);
    }
}

static void after_turn(struct offload *offload)
{
    struct snapshot_feed *const feed = CONTAINER_OF(offload, struct snapshot_feed, offload);
    advance(feed);
    free_if_unused(feed);
}

struct snapshot_feed *snapshot_feed_start(struct snapshot snapshot, size_t first, size_t end,
                                          bool is_exact, struct task_streams *streams)
{
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0) {
        io_close(&ends[0]);
        io_close(&ends[1]);
        snapshot_free(&snapshot);
        return NULL;
    }
    system_widen_pipe(ends[1]);
    *streams = (struct task_streams){.input = ends[0], .output = -1};
    struct snapshot_feed *const feed = memory_allocate(sizeof *feed);
    *feed = (struct snapshot_feed){.snapshot = snapshot,
                                   .first = first,
                                   .is_exact = is_exact,
                                   .read_end = ends[0],
                                   .write_end = ends[1],
                                   .index = first,
                                   .end = end};
    advance(feed);
    return feed;
}

uint64_t snapshot_feed_line(const struct snapshot_feed *feed, uint64_t line)
{
    const struct snapshot *const snapshot = &feed->snapshot;
    size_t index = feed->first;
    for (; index + 1 < snapshot->count; index++) {
        const uint64_t ended = snapshot->extents[index].newlines + needs_newline(snapshot, index);
        if (line <= ended) {
            break;
        }
        line -= ended;
    }
    return index < snapshot->count ? snapshot->extents[index].lines_before + line : line;
}

int snapshot_feed_end(struct snapshot_feed *feed)
{
    const int error = feed->error;
    io_close(&feed->read_end);
    feed->is_ended = true;
    free_if_unused(feed);
    return error;
}
