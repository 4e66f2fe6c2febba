/* MCP on standard input and output: one message on each line. */
#include <sonbal/connector.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    /* With this much unsent, the host starts nothing new for us until the client reads. */
    BACKLOG_PAUSE = 1024 * 1024,
    /* A queue that grew past this gives its memory back when it empties. */
    QUEUE_KEPT = 2 * READ_SIZE,
    /* Of a line that is too long, this much of each end is kept, to find its id. */
    END_KEPT = 8 * 1024,
    /* While the host takes no input, this is how often to look whether the client has closed it. */
    STALL_MS = 500,
};

/* A socket reports a peer's shutdown only with this event, which POSIX lacks. */
#ifndef POLLRDHUP
#define POLLRDHUP 0
#endif

/* Bytes that are added at the end and taken from the front. */
struct queue {
    char *memory;
    size_t capacity;
    size_t start;
    size_t length;
};

enum input_state {
    INPUT_READING,
    INPUT_ENDING, /* After the end of the file, with lines still to submit. */
    INPUT_CLOSED,
};

struct stdio {
    const struct sonbal_host *host;
    sonbal_client client;
    sonbal_watch input_watch;
    sonbal_watch output_watch;
    struct queue input;
    struct queue output;
    size_t searched; /* This much of the input is known to hold no newline. */
    bool cut;        /* The first line is too long, and has lost its middle. */
    enum input_state input_state;
    int output_flags;         /* As they were at the start; others may share the open file. */
    size_t counted;           /* What the host has been told is unread. */
    sonbal_timer stall_timer; /* 0 unless it is running. */
    bool stalled;             /* A line waits for the host, so standard input is not being read. */
    bool progressed;          /* The client has read something, or the host has taken a line. */
    bool stopping;
};

static void *checked(void *memory)
{
    if (memory == NULL) {
        fputs("sonbal: out of memory; raise the memory limit\n", stderr);
        abort();
    }
    return memory;
}

static char *queue_front(const struct queue *queue)
{
    return queue->memory + queue->start;
}

/* Returns room for `size` more bytes after the queued ones. */
static char *queue_reserve(struct queue *queue, size_t size)
{
    if (queue->capacity - queue->start - queue->length < size) {
        /* Leaving as much free as is moved keeps the cost of moving linear. */
        const size_t capacity = 2 * queue->length + size;
        char *const memory = checked(malloc(capacity));
        if (queue->length > 0) {
            memcpy(memory, queue_front(queue), queue->length);
        }
        free(queue->memory);
        *queue = (struct queue){.memory = memory, .capacity = capacity, .length = queue->length};
    }
    return queue_front(queue) + queue->length;
}

static void queue_drop(struct queue *queue, size_t size)
{
    queue->length -= size;
    queue->start = queue->length == 0 ? 0 : queue->start + size;
    if (queue->length == 0 && queue->capacity > QUEUE_KEPT) {
        free(queue->memory);
        *queue = (struct queue){0};
    }
}

static void close_input(struct stdio *stdio)
{
    stdio->input_state = INPUT_CLOSED;
    stdio->host->watch_update(stdio->host, stdio->input_watch, 0);
    stdio->host->request_shutdown(stdio->host, SONBAL_OK);
}

/* A client that has gone is an ordinary end. Any other error has lost a message. */
static void explain_error(const struct stdio *stdio, const char *stream)
{
    if (errno != EPIPE && errno != ECONNRESET && errno != ENOTCONN) {
        char text[256];
        snprintf(text, sizeof text, "cannot use standard %s: %s; put that right and start again",
                 stream, strerror(errno));
        stdio->host->log(stdio->host, SONBAL_LOG_ERROR, text);
        stdio->host->request_shutdown(stdio->host, SONBAL_FAILED);
    }
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

/* Many clients write the id last. If the line ends so, copies that end as an object of its own and
 * returns its length. A quote after a comma and before a letter cannot be inside a string. */
static size_t copy_last_id(const char *end, char object[END_KEPT])
{
    static const char key[] = "\"id\"";
    if (end[-1] != '}') {
        return 0;
    }
    for (size_t length = 2; length < END_KEPT - 1 && *(end - length) != '}'; length++) {
        const char *const member = end - length;
        if (length >= sizeof key && memcmp(member, key, sizeof key - 1) == 0 &&
            (member[-1] == ',' || is_blank(member[-1]))) {
            object[0] = '{';
            memcpy(object + 1, member, length);
            return length + 1;
        }
    }
    return 0;
}

/* Submits a line unless it is blank. Returns false if the host cannot take it yet. */
static bool submit_line(const struct stdio *stdio, const char *line, size_t length)
{
    static const char byte_order_mark[3] = {'\xEF', '\xBB', '\xBF'};
    const size_t mark = sizeof byte_order_mark;
    if (length >= mark && memcmp(line, byte_order_mark, mark) == 0) {
        line += mark;
        length -= mark;
    }
    while (length > 0 && is_blank(line[length - 1])) {
        length--;
    }
    struct sonbal_message message = {.size = sizeof message, .body = line, .body_length = length};
    char last[END_KEPT];
    if (stdio->cut || length > SONBAL_MESSAGE_MAX) {
        const size_t found = length >= END_KEPT ? copy_last_id(line + length, last) : 0;
        message.kind = SONBAL_MESSAGE_OVERSIZED;
        message.body = found > 0 ? last : line;
        message.body_length = found > 0 ? found : length < END_KEPT ? length : END_KEPT;
    }
    return length == 0 ||
           stdio->host->submit(stdio->host, stdio->client, &message, NULL) != SONBAL_BUSY;
}

/* The input is one unfinished line. */
static void cut_middle(struct stdio *stdio)
{
    struct queue *const input = &stdio->input;
    char *const line = queue_front(input);
    if (input->length > (stdio->cut ? 2 * END_KEPT : SONBAL_MESSAGE_MAX + READ_SIZE)) {
        memmove(line + END_KEPT, line + input->length - END_KEPT, END_KEPT);
        input->length = stdio->searched = (size_t)2 * END_KEPT;
        stdio->cut = true;
    }
}

/* Submits every whole line. Returns false if the host cannot take one yet. */
static bool submit_lines(struct stdio *stdio)
{
    struct queue *const input = &stdio->input;
    while (input->length > 0) {
        const char *const line = queue_front(input);
        const char *const end =
            memchr(line + stdio->searched, '\n', input->length - stdio->searched);
        const size_t length = end != NULL ? (size_t)(end - line) : input->length;
        stdio->searched = length;
        if (end == NULL && stdio->input_state == INPUT_READING) {
            cut_middle(stdio);
            break;
        }
        if (!submit_line(stdio, line, length)) {
            return false;
        }
        queue_drop(input, end != NULL ? length + 1 : length);
        stdio->searched = 0;
        stdio->cut = false;
        stdio->progressed = true;
    }
    return true;
}

static bool client_has_closed_input(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLRDHUP};
    return poll(&input, 1, 0) > 0;
}

static void on_stall_timer(void *context);

static void watch_stall(struct stdio *stdio)
{
    if (stdio->stalled && stdio->stall_timer == 0 && stdio->input_state != INPUT_CLOSED) {
        stdio->progressed = false;
        stdio->host->timer_start(stdio->host, STALL_MS, on_stall_timer, stdio, &stdio->stall_timer);
    }
}

/* The end of the input lies behind lines that cannot be read yet. A client that has closed its end
 * is served for as long as it keeps reading replies, and has left once it stops. */
static void on_stall_timer(void *context)
{
    struct stdio *const stdio = context;
    stdio->stall_timer = 0;
    if (stdio->stalled && !stdio->progressed && stdio->input_state != INPUT_CLOSED &&
        client_has_closed_input()) {
        stdio->host->log(stdio->host, SONBAL_LOG_WARNING,
                         "standard input was closed while messages waited, so the last ones were "
                         "not run; read the replies before closing it");
        close_input(stdio);
    }
    watch_stall(stdio);
}

static void serve_input(struct stdio *stdio)
{
    const bool taken = submit_lines(stdio);
    stdio->stalled = !taken;
    watch_stall(stdio);
    if (taken && stdio->input_state == INPUT_ENDING) {
        close_input(stdio);
    } else {
        stdio->host->watch_update(stdio->host, stdio->input_watch, taken ? SONBAL_READABLE : 0);
    }
}

static void on_readable(void *context, unsigned events)
{
    struct stdio *const stdio = context;
    (void)events;
    const ssize_t count = read(STDIN_FILENO, queue_reserve(&stdio->input, READ_SIZE), READ_SIZE);
    if (count > 0) {
        stdio->input.length += (size_t)count;
    } else if (count == 0) {
        stdio->input_state = INPUT_ENDING;
    } else if (errno != EAGAIN && errno != EINTR) {
        explain_error(stdio, "input");
        stdio->input_state = INPUT_ENDING;
    }
    serve_input(stdio);
}

static void on_ready(void *state, sonbal_client client)
{
    struct stdio *const stdio = state;
    (void)client;
    if (stdio->input_state != INPUT_CLOSED) {
        serve_input(stdio);
    }
}

/* Returns how many bytes need no more sending: all of them, if the client has gone. */
static size_t write_parts(struct stdio *stdio, const struct iovec *parts, int count, size_t total)
{
    const ssize_t written = writev(STDOUT_FILENO, parts, count);
    if (written >= 0) {
        stdio->progressed = true;
        return (size_t)written;
    }
    if (errno == EAGAIN || errno == EINTR) {
        return 0;
    }
    explain_error(stdio, "output");
    close_input(stdio);
    return total;
}

static void backlog_changed(struct stdio *stdio)
{
    const struct sonbal_host *const host = stdio->host;
    const size_t backlog = stdio->output.length;
    /* What has been sent from the front of the queue is not freed until the queue moves. */
    const size_t held = stdio->output.start + backlog;
    host->count_unread(host, (ptrdiff_t)held - (ptrdiff_t)stdio->counted);
    stdio->counted = held;
    host->watch_update(host, stdio->output_watch, backlog > 0 ? SONBAL_WRITABLE : 0);
    host->client_pause(host, stdio->client, backlog >= BACKLOG_PAUSE);
    if (stdio->stopping && backlog == 0) {
        host->stopped(host);
    }
}

static void on_writable(void *context, unsigned events)
{
    struct stdio *const stdio = context;
    const struct iovec backlog = {queue_front(&stdio->output), stdio->output.length};
    (void)events;
    queue_drop(&stdio->output, write_parts(stdio, &backlog, 1, backlog.iov_len));
    backlog_changed(stdio);
}

static void send_line(void *state, const struct sonbal_output *output)
{
    struct stdio *const stdio = state;
    const size_t length = output->body_length;
    if (length == 0) {
        return;
    }
    char newline = '\n';
    const struct iovec line[] = {{(char *)output->body, length}, {&newline, 1}};
    const size_t sent = stdio->output.length == 0 ? write_parts(stdio, line, 2, length + 1) : 0;
    if (sent <= length) {
        const size_t rest = length - sent;
        char *const room = queue_reserve(&stdio->output, rest + 1);
        memcpy(room, output->body + sent, rest);
        room[rest] = newline;
        stdio->output.length += rest + 1;
        backlog_changed(stdio);
    }
}

static void destroy(void *state)
{
    struct stdio *const stdio = state;
    fcntl(STDOUT_FILENO, F_SETFL, stdio->output_flags);
    free(stdio->input.memory);
    free(stdio->output.memory);
    free(stdio);
}

static enum sonbal_result start(const struct sonbal_host *host,
                                const struct sonbal_settings *settings, void **state)
{
    if (strcmp(settings->config, "{}") != 0) {
        host->reject_setting(host, NULL, "the stdio connector has no settings; remove the file");
        return SONBAL_FAILED;
    }
    struct stdio *const stdio = checked(calloc(1, sizeof *stdio));
    stdio->host = host;
    stdio->output_flags = fcntl(STDOUT_FILENO, F_GETFL);
    /* A terminal stays blocking, because the user's shell shares it and may outlive us. */
    const int flags = stdio->output_flags | (isatty(STDOUT_FILENO) ? 0 : O_NONBLOCK);
    if (fcntl(STDOUT_FILENO, F_SETFL, flags) != 0 ||
        host->client_open(host, SONBAL_TRANSPORT_STREAM, &stdio->client) != SONBAL_OK ||
        host->watch_open(host, STDIN_FILENO, SONBAL_READABLE, on_readable, stdio,
                         &stdio->input_watch) != SONBAL_OK ||
        host->watch_open(host, STDOUT_FILENO, 0, on_writable, stdio, &stdio->output_watch) !=
            SONBAL_OK) {
        char text[256];
        snprintf(text, sizeof text,
                 "cannot use standard input and output: %s; start sonbal from an MCP client",
                 strerror(errno));
        host->log(host, SONBAL_LOG_ERROR, text);
        destroy(stdio);
        return SONBAL_FAILED;
    }
    *state = stdio;
    return SONBAL_OK;
}

static void stop(void *state)
{
    struct stdio *const stdio = state;
    stdio->stopping = true;
    close_input(stdio);
    backlog_changed(stdio);
}

SONBAL_CONNECTOR(.name = "stdio", .summary = "MCP on standard input and output", .start = start,
                 .on_reply = send_line, .on_notification = send_line, .on_ready = on_ready,
                 .stop = stop, .destroy = destroy);
