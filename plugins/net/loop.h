/* A connector's own thread: an event loop, and the mailbox that brings the host's
 * calls over to it. Everything here and in the other net headers belongs to that thread, unless it
 * says otherwise. Before net_loop_start and after net_loop_join, the caller is that thread. */
#ifndef SONBAL_NET_LOOP_H
#define SONBAL_NET_LOOP_H

#include <sonbal/connector.h>

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <uv.h>

struct net_loop;

typedef void net_fn(void *owner);

/* The host's calls, in the order in which it made them. Any may be NULL. */
struct net_loop_events {
    void (*reply)(void *owner, const struct sonbal_output *reply);
    /* Notifications are dropped while the mailbox holds 16 MiB; replies never are. */
    void (*notification)(void *owner, const struct sonbal_output *notification);
    void (*ready)(void *owner, sonbal_client client);
    net_fn *stop;
};

/* Returns NULL if descriptors have run out. `events` must outlive the loop. */
struct net_loop *net_loop_create(const struct net_loop_events *events, void *owner);

/* Has the loop count the replies in its mailbox with the host's count_unread. Call it before the
 * first message is submitted. */
void net_loop_count_mail(struct net_loop *loop, const struct sonbal_host *host);

/* Runs the loop on a new thread. Returns false if there cannot be one. */
bool net_loop_start(struct net_loop *loop);

/* Runs the loop on the calling thread instead, as diagnose does, until net_loop_quit. */
void net_loop_run(struct net_loop *loop);

/* Any thread. */
void net_loop_quit(struct net_loop *loop);

/* Ends the thread, if one was started, once it has delivered all mail. Returns the owner. */
void *net_loop_join(struct net_loop *loop);

/* The libuv loop, for timers and other handles. */
uv_loop_t *net_loop_uv(struct net_loop *loop);

/* Frees a joined loop. Close every stream and listener first. It closes any other handle that is
 * still open, so that handle's memory must last until this returns. */
void net_loop_destroy(struct net_loop *loop);

/* The members of a struct sonbal_connector whose state is the loop. Host's thread. */
void net_loop_on_reply(void *loop, const struct sonbal_output *reply);
void net_loop_on_notification(void *loop, const struct sonbal_output *notification);
void net_loop_on_ready(void *loop, sonbal_client client);
void net_loop_on_stop(void *loop);

/* Milliseconds on the monotonic clock. Any thread. */
uint64_t net_now(void);

/* Work that waits until the events at hand are handled, and is done before the loop sleeps. Embed
 * it, and set `run` and `owner`. */
struct net_task {
    net_fn *run;
    void *owner;
    bool queued;
    STAILQ_ENTRY(net_task) link;
};

/* Queues a task, unless it is queued already. It must stay valid until it has run. */
void net_loop_defer(struct net_loop *loop, struct net_task *task);

/* Inside a task: blocks for at most this long, until the host has called, and delivers its calls.
 */
void net_loop_await_mail(struct net_loop *loop, uint64_t microseconds);

/* Logs a formatted line of up to 2,000 bytes through the host. Any thread may call it. */
void net_log(const struct sonbal_host *host, enum sonbal_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
