/* The remote's side of a push, which the host's git reaches from a mirror. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PUSH_TARGET_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PUSH_TARGET_H

#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/git/push_review.h"

struct push_target {
    const char *url;
    struct ref_listing refs; /* The ones that a mirror follows. */
    char *receiver;          /* The remote's git-receive-pack. */
    /* Over HTTP, one git lists and then pushes, so it connects and logs in once. */
    struct git_dialogue http;
};

struct push_request {
    struct ref_update *updates;
    size_t count;
    struct strings options;
    bool is_atomic;
};

/* Lists the remote's refs into a zeroed `target`. Returns false after it, or git, has said why. */
bool push_target_open(struct push_target *target, const char *url);

/* Pushes, and sets each update's `refusal` unless the remote took it. The remote's messages go to
 * our standard error. */
void push_target_send(const struct push_target *target, const struct push_request *request);

void push_target_close(struct push_target *target);

#endif
