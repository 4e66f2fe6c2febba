/* The remote's side of a push, which the host's git reaches from a mirror. All of it blocks. */
#ifndef HOST_LAYERS_HOST_TOOLS_GIT_PUSH_TARGET_H
#define HOST_LAYERS_HOST_TOOLS_GIT_PUSH_TARGET_H

#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/git/push_review.h"
#include "host/layers/host_tools/git/quarantine.h"

/* A push talks to the remote twice, to list and to send, and each route spares a second login. */
enum push_route {
    PUSH_BY_HTTP,    /* One git-remote-http does both. */
    PUSH_BY_PATH,    /* One git-receive-pack serves both. */
    PUSH_BY_COMMAND, /* Two commands of git's, which share a connection if it is OpenSSH's. */
};

struct push_target {
    enum push_route route;
    const char *url;
    struct ref_listing refs;
    char *receiver; /* The command that starts the remote's git-receive-pack. */
    struct git_dialogue session;
    /* For a path: what its git said first, and the git that makes the request. */
    struct buffer greeting;
    struct git_dialogue sender;
};

struct push_request {
    struct ref_update *updates;
    size_t count;
    struct strings options;
    bool is_atomic;
};

/* Lists the remote's refs into a zeroed `target`, and enters the `quarantine` from which it will
 * push. Returns false after it, or git, has said why. */
bool push_target_open(struct push_target *target, const char *url,
                      const struct quarantine *quarantine);

/* Once the objects are there: starts what can be done while the push is judged. Nothing reaches the
 * remote yet. */
void push_target_prepare(struct push_target *target, const struct push_request *request);

/* After that: pushes, and sets each update's `refusal` unless the remote took it. The remote's
 * messages go to our standard error. */
void push_target_send(struct push_target *target, const struct push_request *request);

void push_target_close(struct push_target *target);

#endif
