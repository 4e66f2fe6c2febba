/* The bodies of the posts that carry a command's output. Each result is the caller's to free. */
#ifndef SONBAL_OPENAI_POST_H
#define SONBAL_OPENAI_POST_H

#include "batch.h"
#include "net/buffer.h"

/* The status of a message that a shutdown kept from starting. */
#define POST_NOT_RUN 503U

/* What must outlast an envelope for its command to be answered. */
struct addressee {
    char *request_id;
    char *shard_token;
    char *channel;
    char *id; /* The text of the message's id, unchecked; or "". */
    bool termination;
};

struct addressee addressee_of(const struct envelope *envelope);
void addressee_free(struct addressee *addressee);

struct net_buffer post_notification(const struct addressee *to, const struct sonbal_output *output);

/* A request whose reply is only the status POST_NOT_RUN gets an error that says so. */
struct net_buffer post_reply(const struct addressee *to, const struct sonbal_output *output);

/* The error that stands in for an answer that the service will not carry. Returns false, and sets
 * nothing, if the message was not a request. */
bool post_too_large(const struct addressee *to, struct net_buffer *post);

/* The answer, with status 400, to a command for a channel that is not served. */
struct net_buffer post_wrong_channel(const struct addressee *to);

#endif
