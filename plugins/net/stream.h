/* An accepted TCP connection, with or without TLS. No event comes from inside one of these
 * functions, and any of them, net_stream_close too, may be called from inside an event. A stream
 * has no time limits of its own: the owner runs a timer. */
#ifndef SONBAL_NET_STREAM_H
#define SONBAL_NET_STREAM_H

#include "net/address.h"
#include "net/loop.h"
#include "net/tls.h"

#include <sys/socket.h>

/* The most that a stream holds unsent. */
#define NET_STREAM_BACKLOG_MAX ((size_t)64 * 1024 * 1024)

struct net_stream;

struct net_stream_events {
    /* Returns how many bytes it took. Taking fewer than all pauses the stream, which keeps the rest
     * and offers them again after net_stream_resume. */
    size_t (*received)(void *owner, const char *bytes, size_t length);
    /* Optional. The socket took some of the backlog; see net_stream_backlog. */
    net_fn *sent;
    /* The peer will send no more, and all that it sent was taken. Writing still works. */
    net_fn *ended;
    /* The last event. `cause` says what broke, or is NULL when net_stream_finish is done. The owner
     * still calls net_stream_close. */
    void (*closed)(void *owner, const char *cause);
};

/* Takes over a connected socket. Returns NULL, having closed it, if the loop's table is full. */
struct net_stream *net_stream_adopt(struct net_loop *loop, int descriptor,
                                    const struct net_stream_events *events, void *owner);

/* Starts TLS, as the server, on an open stream with no backlog. */
void net_stream_start_tls(struct net_stream *stream, SSL_CTX *context);

/* Queues bytes. All that is written in one turn of the loop goes out together, once the stream is
 * open. Passing NET_STREAM_BACKLOG_MAX breaks the stream. */
void net_stream_write(struct net_stream *stream, const char *bytes, size_t length);

/* How many written bytes the socket has yet to take. */
size_t net_stream_backlog(const struct net_stream *stream);

/* Whether it broke because the two sides could not agree on TLS, and not because the peer left. */
bool net_stream_handshake_refused(const struct net_stream *stream);

/* Restarts `received` and `ended`. While paused, a stream learns of the peer's end only by writing.
 */
void net_stream_resume(struct net_stream *stream);

/* Sends the backlog, closes our side, and discards input until the peer closes too, so that a reset
 * cannot destroy our last words. Only `sent` and `closed` follow. */
void net_stream_finish(struct net_stream *stream);

/* Drops the backlog and frees the stream. No event follows. Takes NULL. */
void net_stream_close(struct net_stream *stream);

#endif
