/* A connector's own thread: an event loop, and the mailbox that brings the host's
 * calls over to it. Everything here and in the other net headers belongs to that thread, unless it
 * says otherwise. Before net_loop_start and after net_loop_join, the caller is that thread. */
#ifndef SONBAL_NET_LOOP_H
#define SONBAL_NET_LOOP_H

#include <sonbal/connector.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct net_alarm;
struct net_loop;
struct net_watch;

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

/* Frees a joined loop. Close every stream, listener and watch, and stop every timer, first. */
void net_loop_destroy(struct net_loop *loop);

/* The members of a struct sonbal_connector whose state is the loop. Host's thread. */
void net_loop_on_reply(void *loop, const struct sonbal_output *reply);
void net_loop_on_notification(void *loop, const struct sonbal_output *notification);
void net_loop_on_ready(void *loop, sonbal_client client);
void net_loop_on_stop(void *loop);

/* pthread_create, for a thread that takes none of the host's signals. Any thread. */
bool net_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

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

/* Embed it, zeroed. It must be stopped, or have expired, before its memory is freed. */
struct net_timer {
    struct net_alarm *alarm; /* NULL unless it is running. */
};

/* Calls `expired` once. Starting a running timer moves it; stopping an idle one does nothing. */
void net_timer_start(struct net_timer *timer, struct net_loop *loop, uint64_t milliseconds,
                     net_fn *expired, void *owner);
void net_timer_stop(struct net_timer *timer);
bool net_timer_running(const struct net_timer *timer);

/* Calls `ready` when a descriptor may be ready for the enum sonbal_event bits in `events`, at first
 * SONBAL_READABLE. A broken descriptor is ready for all of them. The watch owns the descriptor from
 * this call on, and makes it non-blocking. Returns NULL, having closed it, if the loop's table is
 * full. */
struct net_watch *net_watch_open(struct net_loop *loop, int descriptor,
                                 void (*ready)(void *owner, unsigned events), void *owner);
void net_watch_update(struct net_watch *watch, unsigned events);

/* `ready` is not called again, and the descriptor is closed. Takes NULL. */
void net_watch_close(struct net_watch *watch);

#endif
