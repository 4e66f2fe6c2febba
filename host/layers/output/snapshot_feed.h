/* Passes part of a snapshot to a command's standard input, from worker threads. */
#ifndef HOST_LAYERS_OUTPUT_SNAPSHOT_FEED_H
#define HOST_LAYERS_OUTPUT_SNAPSHOT_FEED_H

#include "host/layers/output/snapshot.h"

struct snapshot_feed;

/* Takes the snapshot, and begins to write its extents from `first` up to `end` into a pipe. A gap
 * ends the line that it cuts, and escape sequences are left out unless `is_exact`. Sets `streams`
 * for the command, which then stay valid until snapshot_feed_end. Gives NULL and sets errno, having
 * freed the snapshot. */
struct snapshot_feed *snapshot_feed_start(struct snapshot snapshot, size_t first, size_t end,
                                          bool is_exact, struct task_streams *streams);

/* The number in the stream of the line that the command reads as its `line`th. */
uint64_t snapshot_feed_line(const struct snapshot_feed *feed, uint64_t line);

/* For when the command is gone. Returns the errno that cut its input short, or 0. */
int snapshot_feed_end(struct snapshot_feed *feed);

#endif
