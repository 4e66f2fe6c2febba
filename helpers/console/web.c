#include "helpers/console/web.h"

#include "helpers/console/requests.h"
#include "helpers/console/responses.h"
#include "host/base/json/value.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <libwebsockets.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define PROTOCOL "console"
#define SCHEME "http://"

enum {
    CONNECTIONS_MAX = 128,
    HEADER_BYTES_MAX = 32 * 1024,
    MESSAGE_BYTES_MAX = 16 * 1024,
    TOKEN_WAIT_SECONDS = 5,
    /* A request counts until its reply is sent, so a page that reads nothing holds no more. */
    PAGE_REQUESTS_MAX = 24,
    THREADS_MAX = 128,
    CLOSE_WRONG_TOKEN = 4001,
};

struct page;

struct request {
    struct page *page; /* NULL once that has closed. Only the serving thread uses this. */
    json_t *message;
    struct buffer reply; /* After LWS_PRE bytes of room. Its thread's, until `is_done`. */
    bool is_done;
    TAILQ_ENTRY(request) link;
};

/* libwebsockets zeroes one for each connection. */
struct page {
    struct lws *connection;
    bool is_trusted;
    unsigned request_count;
    struct buffer input;
};

static struct {
    const struct site *site;
    struct lws_context *context;
    TAILQ_HEAD(, request) requests;
    unsigned request_count;
    pthread_mutex_t mutex; /* For each request's `is_done`. */
} web = {.requests = TAILQ_HEAD_INITIALIZER(web.requests), .mutex = PTHREAD_MUTEX_INITIALIZER};

static bool header_is(struct lws *connection, enum lws_token_indexes header, const char *prefix)
{
    char value[256];
    return lws_hdr_copy(connection, value, sizeof value, header) > 0 &&
           text_starts_with(value, prefix) && strcmp(value + strlen(prefix), web.site->host) == 0;
}

static struct buffer start_output(void)
{
    struct buffer output = {0};
    memset(buffer_reserve(&output, LWS_PRE), 0, LWS_PRE);
    buffer_commit(&output, LWS_PRE);
    return output;
}

/* libwebsockets keeps what the socket has no room for, and sends that before it closes. */
static bool send_output(struct lws *connection, struct buffer *output, enum lws_write_protocol kind)
{
    const bool sent = lws_write(connection, (unsigned char *)output->data + LWS_PRE,
                                output->length - LWS_PRE, kind) >= 0;
    buffer_free(output);
    return sent;
}

static void respond(struct lws *connection, const char *path)
{
    struct buffer output = start_output();
    if (!header_is(connection, WSI_TOKEN_HOST, "")) {
        response_append_refusal(&output, "403 Forbidden",
                                "Open the address that `sonbal console` printed.\n");
    } else if (lws_hdr_total_length(connection, WSI_TOKEN_GET_URI) == 0) {
        response_append_refusal(&output, "405 Method Not Allowed\r\nAllow: GET",
                                "The console takes only GET.\n");
    } else {
        response_append_file(&output, path, web.site->host);
    }
    send_output(connection, &output, LWS_WRITE_HTTP_FINAL);
}

static void *work_on(void *argument)
{
    struct request *const request = argument;
    json_t *const reply = requests_answer(request->message);
    json_object_set(reply, "id", json_object_get(request->message, "id"));
    request->reply = start_output();
    value_append(&request->reply, reply);
    json_decref(reply);
    pthread_mutex_lock(&web.mutex);
    request->is_done = true;
    pthread_mutex_unlock(&web.mutex);
    lws_cancel_service(web.context);
    return NULL;
}

static bool is_done(const struct request *request)
{
    pthread_mutex_lock(&web.mutex);
    const bool done = request->is_done;
    pthread_mutex_unlock(&web.mutex);
    return done;
}

static void forget(struct request *request)
{
    TAILQ_REMOVE(&web.requests, request, link);
    web.request_count--;
    if (request->page != NULL) {
        request->page->request_count--;
    }
    json_decref(request->message);
    buffer_free(&request->reply);
    free(request);
}

static bool start_request(struct page *page)
{
    if (page->request_count == PAGE_REQUESTS_MAX || web.request_count == THREADS_MAX) {
        return false;
    }
    struct request *const request = memory_zeroed(sizeof *request);
    pthread_t thread;
    request->page = page;
    request->message = json_loadb(buffer_text(&page->input), page->input.length, 0, NULL);
    TAILQ_INSERT_TAIL(&web.requests, request, link);
    web.request_count++;
    page->request_count++;
    if (pthread_create(&thread, NULL, work_on, request) != 0) {
        forget(request);
        return false;
    }
    return pthread_detach(thread) == 0;
}

/* A page's first message is the token. Returns false to close. */
static bool receive(struct page *page, struct bytes piece)
{
    if (page->input.length + piece.length > MESSAGE_BYTES_MAX) {
        return false;
    }
    buffer_append(&page->input, piece.data, piece.length);
    if (!lws_is_final_fragment(page->connection)) {
        return true;
    }
    bool taken = true;
    if (page->is_trusted) {
        taken = start_request(page);
    } else if (secret_matches(&web.site->token, buffer_text(&page->input))) {
        page->is_trusted = true;
        lws_set_timeout(page->connection, NO_PENDING_TIMEOUT, 0);
    } else {
        lws_close_reason(page->connection, (enum lws_close_status)CLOSE_WRONG_TOKEN, NULL, 0);
        taken = false;
    }
    buffer_free(&page->input);
    return taken;
}

static void collect_replies(void)
{
    for (struct request *request = TAILQ_FIRST(&web.requests), *next = NULL; request != NULL;
         request = next) {
        next = TAILQ_NEXT(request, link);
        if (is_done(request) && request->page == NULL) {
            forget(request);
        } else if (is_done(request)) {
            lws_callback_on_writable(request->page->connection);
        }
    }
}

static bool send_reply(struct page *page)
{
    struct request *request = TAILQ_FIRST(&web.requests);
    while (request != NULL && (request->page != page || !is_done(request))) {
        request = TAILQ_NEXT(request, link);
    }
    if (request == NULL) {
        return true;
    }
    const bool sent = send_output(page->connection, &request->reply, LWS_WRITE_TEXT);
    forget(request);
    lws_callback_on_writable(page->connection);
    return sent;
}

static void close_page(struct page *page)
{
    struct request *request = NULL;
    TAILQ_FOREACH (request, &web.requests, link) {
        request->page = request->page == page ? NULL : request->page;
    }
    buffer_free(&page->input);
    collect_replies();
}

/* libwebsockets closes a socket that it cannot adopt. */
static void accept_from(struct lws *listener)
{
    const int socket =
        accept4(lws_get_socket_fd(listener), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        lws_adopt_socket_vhost(lws_get_vhost(listener), socket);
    }
}

static int on_event(struct lws *connection, enum lws_callback_reasons reason, void *user,
                    void *data, size_t length)
{
    struct page *const page = user;
    switch (reason) {
    case LWS_CALLBACK_RAW_RX_FILE:
        accept_from(connection);
        return 0;
    case LWS_CALLBACK_HTTP:
        respond(connection, data);
        return -1;
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return strcasecmp(data, "websocket") == 0 && header_is(connection, WSI_TOKEN_HOST, "") &&
                       header_is(connection, WSI_TOKEN_ORIGIN, SCHEME)
                   ? 0
                   : -1;
    case LWS_CALLBACK_ESTABLISHED:
        page->connection = connection;
        lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, TOKEN_WAIT_SECONDS);
        return 0;
    case LWS_CALLBACK_RECEIVE:
        return receive(page, (struct bytes){data, length}) ? 0 : -1;
    case LWS_CALLBACK_EVENT_WAIT_CANCELLED:
        collect_replies();
        return 0;
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return send_reply(page) ? 0 : -1;
    case LWS_CALLBACK_CLOSED:
        close_page(page);
        return 0;
    default:
        return 0;
    }
}

bool web_open(const struct site *site)
{
    static const struct lws_protocols protocols[] = {
        {.name = PROTOCOL, .callback = on_event, .per_session_data_size = sizeof(struct page)},
        {0},
    };
    const struct lws_context_creation_info options = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
        .fd_limit_per_thread = CONNECTIONS_MAX,
        .max_http_header_data = HEADER_BYTES_MAX,
    };
    lws_set_log_level(0, NULL);
    web.site = site;
    web.context = lws_create_context(&options);
    struct lws_vhost *const vhost =
        web.context != NULL ? lws_create_vhost(web.context, &options) : NULL;
    bool opened = vhost != NULL;
    for (size_t index = 0; opened && index < LISTENER_COUNT; index++) {
        const lws_sock_file_fd_type listener = {.filefd = site->listeners.sockets[index]};
        opened =
            listener.filefd < 0 || lws_adopt_descriptor_vhost(vhost, LWS_ADOPT_RAW_FILE_DESC,
                                                              listener, PROTOCOL, NULL) != NULL;
    }
    if (!opened) {
        log_error("libwebsockets did not start; check the limits on memory and open files");
    }
    return opened;
}

void web_serve(void)
{
    while (lws_service(web.context, 0) >= 0) {
    }
    log_error("libwebsockets has failed; start the console again");
}
