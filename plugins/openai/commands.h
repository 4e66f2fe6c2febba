/* The commands that are in hand: each goes to the host once, and its answer to the outbox. */
#ifndef SONBAL_OPENAI_COMMANDS_H
#define SONBAL_OPENAI_COMMANDS_H

#include "batch.h"
#include "outbox.h"

/* How many finished commands are remembered, so that a second delivery is not run. */
#define COMMANDS_REMEMBERED 4096U

struct commands {
    size_t count;
    bool refused; /* The host is shutting down, and has turned one away. */
    /* Private. */
    const struct sonbal_host *host;
    sonbal_client client;
    struct net_loop *loop;
    struct outbox outbox;
    struct net_task *ended;
    LIST_HEAD(, command) live;
    json_t *seen; /* The ids of the live and the remembered, as an object's names. */
    char *remembered[COMMANDS_REMEMBERED];
    size_t oldest;
};

/* For zeroed memory. `ended` is queued whenever a command is over. */
void commands_init(struct commands *commands, const struct sonbal_host *host, sonbal_client client,
                   struct lookup *lookup, struct net_task *ended);

bool commands_have_room(const struct commands *commands);

/* Serves one command of a batch that arrived at `received_at`, or logs why it will not. Returns
 * false, having done nothing, if the host is full. */
bool commands_admit(struct commands *commands, struct bytes text, uint64_t received_at);

/* The host's output for a command that was admitted. */
void command_on_reply(void *owner, const struct sonbal_output *reply);
void command_on_notification(void *owner, const struct sonbal_output *notification);

/* Only when the host has no more to say. Drops the answers that are still undelivered. */
void commands_close(struct commands *commands);

#endif
