/* Passes a caller's input to its tool, and tells the caller how much of it the tool has read. */
#ifndef HOST_LAYERS_HOST_TOOLS_RELAY_FEED_H
#define HOST_LAYERS_HOST_TOOLS_RELAY_FEED_H

#include "host/layers/host_tools/relay/caller.h"

struct feed;

/* Asks the caller for its input, and sets the streams of a task that reads it. Returns NULL and
 * sets errno when descriptors have run out. */
struct feed *feed_open(struct caller *caller, struct task_streams *streams);

/* Takes the payload of a FRAME_INPUT. Returns false if the caller has broken the rules. */
bool feed_take(struct feed *feed, struct bytes data);

/* For when the tool is gone. Tells the caller the final count, and frees the feed. */
void feed_close(struct feed *feed);

#endif
