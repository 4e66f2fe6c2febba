/* Posts what commands have to say, on connections of its own, and retries as the protocol allows.
 * One command's posts go in order, and those of different commands side by side. */
#ifndef SONBAL_OPENAI_OUTBOX_H
#define SONBAL_OPENAI_OUTBOX_H

#include "error_text.h"
#include "post.h"

#define OUTBOX_LANES 8U
#define OUTBOX_NOTIFICATIONS_MAX 8U

#define OUTBOX_BODY_MAX ((size_t)64 * 1024 * 1024)

enum delivery_state { DELIVERY_EMPTY, DELIVERY_QUEUED, DELIVERY_SENDING, DELIVERY_BACKING_OFF };

/* One command's posts. Start one with the first four members set. */
struct delivery {
    struct outbox *outbox;
    const struct addressee *to;
    net_fn *finished; /* The answer was accepted or given up. */
    void *owner;
    uv_timer_t timer; /* The owner initializes it, and closes it after delivery_close. */
    /* Private. */
    enum delivery_state state;
    struct net_buffer posts[OUTBOX_NOTIFICATIONS_MAX + 1];
    size_t count;
    bool answered; /* The last of `posts` is the answer. */
    bool muted;
    bool replaced; /* The answer was too large, and an error has taken its place. */
    unsigned failures;
    uint64_t give_up_at;
    struct lane *lane;
    TAILQ_ENTRY(delivery) place;
};

struct lane {
    struct link link;
    struct delivery *delivery;
};

/* The members are private. */
struct outbox {
    const struct sonbal_host *host;
    struct lookup *lookup;
    struct lane lanes[OUTBOX_LANES];
    TAILQ_HEAD(, delivery) queue;
    struct net_task dispatch;
    struct state_line state;
};

void outbox_init(struct outbox *outbox, const struct sonbal_host *host, struct lookup *lookup);

/* Close every delivery first. The memory must last until the loop is destroyed. */
void outbox_close(struct outbox *outbox);

/* Each takes over `body`. A notification is best effort; nothing may follow the answer. */
void delivery_notify(struct delivery *delivery, struct net_buffer body);
void delivery_answer(struct delivery *delivery, struct net_buffer body);

/* Drops what is unsent and cuts off what is being sent, without `finished`. */
void delivery_close(struct delivery *delivery);

#endif
