#include "net/loop.h"

#include "net/buffer.h"
#include "net/input_first.h"
#include "net/thread.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAILBOX_NOTIFICATION_BYTES = 16 * 1024 * 1024 };

enum { LOG_BYTES_MAX = 2000 };

enum mail_kind { MAIL_REPLY, MAIL_NOTIFICATION, MAIL_READY, MAIL_STOP };

struct mail {
    STAILQ_ENTRY(mail) link;
    enum mail_kind kind;
    struct sonbal_output output;
    char text[]; /* The body, then the session id. */
};

STAILQ_HEAD(mail_queue, mail);

struct net_loop {
    const struct net_loop_events *events;
    void *owner;
    uv_loop_t own;                  /* Never the host's, which is another thread's. */
    const struct sonbal_host *host; /* NULL unless the mail is counted. */
    struct input_first input_first;
    uv_async_t wake;
    uv_prepare_t before_sleep;
    STAILQ_HEAD(, net_task) tasks;
    pthread_t thread;
    bool threaded;
    atomic_bool quitting;
    pthread_mutex_t lock; /* For the members below. */
    uv_cond_t arrived;
    bool is_awaited; /* The loop's thread waits on `arrived`, and needs no other waking. */
    struct mail_queue mailbox;
    size_t mailbox_bytes;
};

void net_loop_defer(struct net_loop *loop, struct net_task *task)
{
    if (!task->queued) {
        task->queued = true;
        STAILQ_INSERT_TAIL(&loop->tasks, task, link);
    }
}

static void run_tasks(struct net_loop *loop)
{
    struct net_task *task;
    while ((task = STAILQ_FIRST(&loop->tasks)) != NULL) {
        STAILQ_REMOVE_HEAD(&loop->tasks, link);
        task->queued = false;
        task->run(task->owner);
    }
}

uint64_t net_now(void)
{
    return uv_hrtime() / 1000000;
}

uv_loop_t *net_loop_uv(struct net_loop *loop)
{
    return &loop->own;
}

void net_loop_count_mail(struct net_loop *loop, const struct sonbal_host *host)
{
    loop->host = host;
}

static void count_mail(const struct net_loop *loop, const struct mail *mail, ptrdiff_t sign)
{
    if (loop->host != NULL && mail->kind == MAIL_REPLY) {
        loop->host->count_unread(loop->host, sign * (ptrdiff_t)mail->output.body_length);
    }
}

static void post(struct net_loop *loop, enum mail_kind kind, const struct sonbal_output *output)
{
    const size_t length = output->body_length;
    const size_t session = output->session_id != NULL ? strlen(output->session_id) + 1 : 0;
    const size_t size = sizeof(struct mail) + length + session;
    struct mail *const mail = net_allocate(size);
    mail->kind = kind;
    mail->output = *output;
    mail->output.body = length > 0 ? memcpy(mail->text, output->body, length) : "";
    if (session > 0) {
        mail->output.session_id = memcpy(mail->text + length, output->session_id, session);
    }
    count_mail(loop, mail, 1);
    pthread_mutex_lock(&loop->lock);
    /* Whoever made the mailbox non-empty has woken the loop, which then takes all of it. */
    const bool wake = STAILQ_EMPTY(&loop->mailbox);
    const bool is_awaited = loop->is_awaited;
    if (kind == MAIL_NOTIFICATION && loop->mailbox_bytes >= MAILBOX_NOTIFICATION_BYTES) {
        free(mail);
    } else {
        loop->mailbox_bytes += size;
        STAILQ_INSERT_TAIL(&loop->mailbox, mail, link);
    }
    pthread_mutex_unlock(&loop->lock);
    if (wake && is_awaited) {
        uv_cond_signal(&loop->arrived);
    } else if (wake) {
        uv_async_send(&loop->wake);
    }
}

void net_loop_on_reply(void *loop, const struct sonbal_output *reply)
{
    post(loop, MAIL_REPLY, reply);
}

void net_loop_on_notification(void *loop, const struct sonbal_output *notification)
{
    post(loop, MAIL_NOTIFICATION, notification);
}

void net_loop_on_ready(void *loop, sonbal_client client)
{
    post(loop, MAIL_READY, &(struct sonbal_output){.client = client});
}

void net_loop_on_stop(void *loop)
{
    post(loop, MAIL_STOP, &(struct sonbal_output){0});
}

static void deliver_mail(struct net_loop *loop)
{
    const struct net_loop_events *const events = loop->events;
    pthread_mutex_lock(&loop->lock);
    struct mail *mail = STAILQ_FIRST(&loop->mailbox);
    STAILQ_INIT(&loop->mailbox);
    loop->mailbox_bytes = 0;
    pthread_mutex_unlock(&loop->lock);
    while (mail != NULL) {
        if (mail->kind == MAIL_REPLY && events->reply != NULL) {
            events->reply(loop->owner, &mail->output);
        } else if (mail->kind == MAIL_NOTIFICATION && events->notification != NULL) {
            events->notification(loop->owner, &mail->output);
        } else if (mail->kind == MAIL_READY && events->ready != NULL) {
            events->ready(loop->owner, mail->output.client);
        } else if (mail->kind == MAIL_STOP && events->stop != NULL) {
            events->stop(loop->owner);
        }
        struct mail *const next = STAILQ_NEXT(mail, link);
        count_mail(loop, mail, -1);
        free(mail);
        mail = next;
    }
}

void net_loop_await_mail(struct net_loop *loop, uint64_t microseconds)
{
    pthread_mutex_lock(&loop->lock);
    if (STAILQ_EMPTY(&loop->mailbox)) {
        loop->is_awaited = true;
        uv_cond_timedwait(&loop->arrived, &loop->lock, microseconds * 1000);
        loop->is_awaited = false;
    }
    pthread_mutex_unlock(&loop->lock);
    deliver_mail(loop);
}

static void before_sleep(uv_prepare_t *handle)
{
    struct net_loop *const loop = handle->data;
    const bool last = atomic_exchange(&loop->quitting, false);
    deliver_mail(loop);
    run_tasks(loop);
    if (last) {
        uv_stop(&loop->own);
    }
}

void net_loop_run(struct net_loop *loop)
{
    uv_run(&loop->own, UV_RUN_DEFAULT);
}

void net_loop_quit(struct net_loop *loop)
{
    atomic_store(&loop->quitting, true);
    uv_async_send(&loop->wake);
}

static void *run_thread(void *loop)
{
    net_loop_run(loop);
    return NULL;
}

bool net_loop_start(struct net_loop *loop)
{
    loop->threaded = net_thread_start(&loop->thread, run_thread, loop) == 0;
    return loop->threaded;
}

void *net_loop_join(struct net_loop *loop)
{
    if (loop->threaded) {
        net_loop_quit(loop);
        pthread_join(loop->thread, NULL);
        loop->threaded = false;
    }
    return loop->owner;
}

struct net_loop *net_loop_create(const struct net_loop_events *events, void *owner)
{
    struct net_loop *const loop = net_allocate(sizeof *loop);
    const int error = uv_loop_init(&loop->own);
    if (error != 0) {
        free(loop);
        errno = -error;
        return NULL;
    }
    /* Neither can fail: the loop has its descriptor for wake-ups already. */
    uv_async_init(&loop->own, &loop->wake, NULL);
    uv_prepare_init(&loop->own, &loop->before_sleep);
    loop->before_sleep.data = loop;
    uv_prepare_start(&loop->before_sleep, before_sleep);
    input_first_open(&loop->input_first, &loop->own);
    loop->events = events;
    loop->owner = owner;
    STAILQ_INIT(&loop->tasks);
    STAILQ_INIT(&loop->mailbox);
    pthread_mutex_init(&loop->lock, NULL);
    uv_cond_init(&loop->arrived);
    return loop;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

void net_loop_destroy(struct net_loop *loop)
{
    run_tasks(loop);
    uv_walk(&loop->own, close_handle, NULL);
    uv_run(&loop->own, UV_RUN_DEFAULT);
    run_tasks(loop); /* A stream frees itself in a task, once its handle has closed. */
    uv_loop_close(&loop->own);
    uv_cond_destroy(&loop->arrived);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

void net_log(const struct sonbal_host *host, enum sonbal_log_level level, const char *format, ...)
{
    char text[LOG_BYTES_MAX + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    host->log(host, level, text);
}
