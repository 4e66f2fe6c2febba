#include "net/stream.h"

#include "net/buffer.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* More than a TLS record, so that OpenSSL keeps back nothing that the socket would not announce. */
enum { READ_SIZE = 32 * 1024 };

enum { KERNEL_UNSENT_MAX = 128 * 1024 };

enum state {
    HANDSHAKING,
    OPEN,
    FINISHING, /* Sending the backlog, and discarding input. */
    LINGERING, /* Our side is closed; waiting for the peer's. */
    BROKEN,    /* The owner has yet to be told. */
    OVER,      /* The owner has been told, or has closed it. */
    RELEASED,
};

enum input { INPUT_FLOWING, INPUT_PAUSED, INPUT_ENDED };

struct net_stream {
    struct net_loop *loop;
    const struct net_stream_events *events;
    void *owner;
    uv_poll_t poll;
    unsigned polled; /* What `poll` waits for. */
    int descriptor;
    SSL *tls;
    enum state state;
    enum input input;
    const char *cause;
    bool handshake_refused;
    unsigned ready;           /* What libuv has reported since the last step. */
    unsigned handshake_needs; /* What OpenSSL waits for. */
    struct net_buffer held;   /* Received, and not yet taken. */
    struct net_buffer backlog;
    struct net_task step;
};

static bool is_live(const struct net_stream *stream)
{
    return stream->state < BROKEN;
}

static void wake(struct net_stream *stream)
{
    net_loop_defer(stream->loop, &stream->step);
}

static void end_with(struct net_stream *stream, const char *cause)
{
    if (is_live(stream)) {
        stream->state = BROKEN;
        stream->cause = cause;
    }
}

/* Sorts out a failed call. Returns what to wait for, or 0 if the stream has broken. */
static unsigned explain(struct net_stream *stream, int result)
{
    const int error = errno;
    const int kind = stream->tls != NULL ? SSL_get_error(stream->tls, result) : SSL_ERROR_SYSCALL;
    if (kind == SSL_ERROR_WANT_WRITE) {
        return UV_WRITABLE;
    }
    if (kind == SSL_ERROR_WANT_READ || (stream->tls == NULL && error == EAGAIN)) {
        return UV_READABLE;
    }
    stream->handshake_refused = stream->state == HANDSHAKING && kind == SSL_ERROR_SSL;
    if (kind != SSL_ERROR_SSL) {
        end_with(stream, error != 0 ? strerror(error) : "the peer closed the connection");
    } else {
        end_with(stream, net_tls_error());
    }
    return 0;
}

/* OpenSSL judges a call by errno and by its error queue, so both must start clean. */
static SSL *fresh(const struct net_stream *stream)
{
    ERR_clear_error();
    errno = 0;
    return stream->tls;
}

static void shake_hands(struct net_stream *stream)
{
    const int result = SSL_do_handshake(fresh(stream));
    if (result == 1) {
        stream->state = OPEN;
    } else {
        stream->handshake_needs = explain(stream, result);
    }
}

static size_t offer(struct net_stream *stream, const char *bytes, size_t length)
{
    const size_t taken =
        stream->state == OPEN ? stream->events->received(stream->owner, bytes, length) : length;
    if (taken < length && stream->state == OPEN) {
        stream->input = INPUT_PAUSED;
    }
    return taken;
}

static void receive(struct net_stream *stream)
{
    char bytes[READ_SIZE];
    const int count = stream->tls != NULL ? SSL_read(fresh(stream), bytes, sizeof bytes)
                                          : (int)recv(stream->descriptor, bytes, sizeof bytes, 0);
    if (count > 0) {
        const size_t taken = offer(stream, bytes, (size_t)count);
        net_buffer_add(&stream->held, bytes + taken, (size_t)count - taken);
        explicit_bzero(bytes, (size_t)count);
    } else if (stream->tls != NULL ? SSL_get_error(stream->tls, count) == SSL_ERROR_ZERO_RETURN
                                   : count == 0) {
        stream->input = INPUT_ENDED;
        if (stream->state == OPEN) {
            stream->events->ended(stream->owner);
        }
    } else {
        explain(stream, count);
    }
}

static void transmit(struct net_stream *stream)
{
    struct net_buffer *const backlog = &stream->backlog;
    const size_t before = backlog->length;
    while (backlog->length > 0) {
        const char *const bytes = net_buffer_bytes(backlog);
        const int count = stream->tls != NULL
                              ? SSL_write(fresh(stream), bytes, (int)backlog->length)
                              : (int)send(stream->descriptor, bytes, backlog->length, MSG_NOSIGNAL);
        if (count <= 0) {
            explain(stream, count);
            break;
        }
        net_buffer_drop(backlog, (size_t)count);
    }
    if (backlog->length < before && is_live(stream) && stream->events->sent != NULL) {
        stream->events->sent(stream->owner);
    }
}

static bool carries_bytes(const struct net_stream *stream)
{
    return stream->state == OPEN || stream->state == FINISHING || stream->state == LINGERING;
}

/* Input comes first: a peer that refuses a request may answer it and stop reading. */
static void exchange(struct net_stream *stream, unsigned ready)
{
    struct net_buffer *const held = &stream->held;
    if (stream->input == INPUT_FLOWING && held->length > 0) {
        net_buffer_drop(held, offer(stream, net_buffer_bytes(held), held->length));
    } else if (stream->input == INPUT_FLOWING && (ready & UV_READABLE)) {
        receive(stream);
    }
    if (carries_bytes(stream)) {
        transmit(stream);
    }
    if (stream->state == FINISHING && stream->backlog.length == 0) {
        if (stream->tls != NULL) {
            SSL_shutdown(fresh(stream));
        }
        shutdown(stream->descriptor, SHUT_WR);
        stream->state = LINGERING;
    }
    if (stream->state == LINGERING && stream->input == INPUT_ENDED) {
        end_with(stream, NULL);
    }
}

static unsigned awaited(const struct net_stream *stream)
{
    if (stream->state == HANDSHAKING) {
        return stream->handshake_needs;
    }
    return (stream->input == INPUT_FLOWING ? UV_READABLE : 0U) |
           (stream->backlog.length > 0 ? UV_WRITABLE : 0U);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct net_stream *const stream = poll->data;
    /* libuv stops polling after an error. The next read or write tells which error it was. */
    stream->ready |= status == 0 ? (unsigned)events : stream->polled;
    stream->polled = status == 0 ? stream->polled : 0;
    wake(stream);
}

static void poll_for(struct net_stream *stream, unsigned events)
{
    if (stream->polled != events) {
        stream->polled = events;
        uv_poll_start(&stream->poll, (int)events, on_ready);
    }
}

/* The one place where events come from, and where the stream is freed. */
static void step(void *owner)
{
    struct net_stream *const stream = owner;
    const unsigned ready = stream->ready;
    stream->ready = 0;
    if (stream->state == RELEASED) {
        SSL_free(stream->tls);
        net_buffer_free(&stream->held);
        net_buffer_free(&stream->backlog);
        free(stream);
        return;
    }
    if (stream->state == HANDSHAKING) {
        shake_hands(stream);
    }
    if (carries_bytes(stream)) {
        exchange(stream, ready);
    }
    if (is_live(stream)) {
        poll_for(stream, awaited(stream));
    } else if (stream->state == BROKEN) {
        stream->state = OVER;
        poll_for(stream, 0);
        stream->events->closed(stream->owner, stream->cause);
    }
}

struct net_stream *net_stream_adopt(struct net_loop *loop, int descriptor,
                                    const struct net_stream_events *events, void *owner)
{
    const int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
#ifdef TCP_NOTSENT_LOWAT
    /* Else a peer must read megabytes before `sent` says that it reads at all. */
    const int unsent = KERNEL_UNSENT_MAX;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent, sizeof unsent);
#endif
    struct net_stream *const stream = net_allocate(sizeof *stream);
    *stream = (struct net_stream){
        .loop = loop,
        .events = events,
        .owner = owner,
        .poll.data = stream,
        .descriptor = descriptor,
        .state = OPEN,
        .held = {.limit = READ_SIZE},
        .backlog = {.limit = NET_STREAM_BACKLOG_MAX},
        .step = {.run = step, .owner = stream},
    };
    if (uv_poll_init(net_loop_uv(loop), &stream->poll, descriptor) != 0) {
        close(descriptor);
        free(stream);
        errno = EMFILE;
        return NULL;
    }
    poll_for(stream, UV_READABLE);
    return stream;
}

void net_stream_start_tls(struct net_stream *stream, SSL_CTX *context)
{
    wake(stream);
    if (stream->state != OPEN) {
        return;
    }
    stream->state = HANDSHAKING;
    stream->tls = SSL_new(context);
    if (stream->tls == NULL || SSL_set_fd(stream->tls, stream->descriptor) != 1) {
        end_with(stream, net_tls_error());
    } else if (stream->held.length > 0) {
        end_with(stream, "bytes arrived before TLS began");
    } else {
        SSL_set_accept_state(stream->tls);
    }
}

void net_stream_write(struct net_stream *stream, const char *bytes, size_t length)
{
    if (is_live(stream) && !net_buffer_add(&stream->backlog, bytes, length)) {
        end_with(stream, "too much output is unsent");
    }
    wake(stream);
}

size_t net_stream_backlog(const struct net_stream *stream)
{
    return stream->backlog.length;
}

bool net_stream_handshake_refused(const struct net_stream *stream)
{
    return stream->handshake_refused;
}

void net_stream_resume(struct net_stream *stream)
{
    if (stream->input == INPUT_PAUSED) {
        stream->input = INPUT_FLOWING;
        wake(stream);
    }
}

void net_stream_finish(struct net_stream *stream)
{
    if (stream->state == OPEN) {
        stream->state = FINISHING;
        net_stream_resume(stream);
    } else if (stream->state < OPEN) {
        end_with(stream, NULL);
    }
    wake(stream);
}

static void on_poll_closed(uv_handle_t *poll)
{
    struct net_stream *const stream = poll->data;
    stream->state = RELEASED;
    wake(stream);
}

void net_stream_close(struct net_stream *stream)
{
    if (stream != NULL) {
        stream->state = OVER;
        uv_close((uv_handle_t *)&stream->poll, on_poll_closed);
        close(stream->descriptor);
    }
}
