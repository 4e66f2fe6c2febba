/* Each transfer has a multi handle of its own. libcurl's pool of connections then holds at most
 * one, so an answer never takes the poll's connection. */
#include "transfer.h"

#include "net/handle.h"
#include "trust.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES_MAX = 64 * 1024, KERNEL_UNSENT_MAX = 128 * 1024 };

static const char not_http[] = "the reply is not HTTP";
static const char too_large[] = "the reply is too large";
static const char cut_short[] = "the connection closed before the reply was whole";

/* What is known of the call under way. */
struct call {
    bool is_under_way;
    enum stage stage;
    const char *fault; /* Why a callback below has ended it. */
    bool is_reusing;   /* The connection has served before, and has not been heard from. */
    size_t head_bytes;
    uint64_t head_at; /* 0 until the final reply's headers are whole. */
    struct net_buffer body;
};

struct transfer {
    const struct config *config;
    const struct transfer_events *events;
    void *owner;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *resolution;
    struct curl_slist *headers;        /* Those that every call sends. */
    struct curl_slist post_headers[3]; /* A POST puts these in front of them. */
    struct net_buffer shard_header;
    uv_timer_t timer;
    /* libcurl closes a socket that failed to connect without a word, and libuv must never watch a
     * closed descriptor. So `poll` watches `duplicate`, which lasts as long as the transfer. */
    uv_poll_t *poll; /* NULL until there is a socket. */
    int descriptor;
    int duplicate;
    bool is_closed; /* libcurl has closed a connection that had opened. */
    int watched;    /* What `poll` waits for. */
    bool has_dialed;
    struct call call;
    char error[CURL_ERROR_SIZE];
};

/* Whether the connection itself failed, and not what came over it. */
static bool is_break(CURLcode code)
{
    return code == CURLE_COULDNT_CONNECT || code == CURLE_SSL_CONNECT_ERROR ||
           code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR || code == CURLE_GOT_NOTHING;
}

static const char *explain(struct transfer *transfer, CURLcode code)
{
    long system_error = 0;
    long verdict = X509_V_OK;
    long proxy_status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &system_error);
    curl_easy_getinfo(transfer->easy, CURLINFO_SSL_VERIFYRESULT, &verdict);
    curl_easy_getinfo(transfer->easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    if (transfer->call.stage == STAGE_PROXY && proxy_status >= 300) {
        snprintf(transfer->error, sizeof transfer->error, "HTTP %ld", proxy_status);
        return transfer->error;
    }
    if (code == CURLE_PEER_FAILED_VERIFICATION && verdict > X509_V_ERR_UNSPECIFIED) {
        return X509_verify_cert_error_string(verdict);
    }
    if (system_error != 0 && is_break(code)) {
        return strerror((int)system_error);
    }
    if (transfer->call.stage == STAGE_PROXY) {
        return code == CURLE_RECV_ERROR ? "the peer closed the connection" : not_http;
    }
    switch (code) {
    case CURLE_OK:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
        return cut_short;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return not_http;
    case CURLE_FILESIZE_EXCEEDED:
        return too_large;
    /* Only these messages are sure to quote nothing of the reply, which can quote the key. */
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
        return transfer->error[0] != '\0' ? transfer->error : curl_easy_strerror(code);
    default:
        return curl_easy_strerror(code);
    }
}

static void finish(struct transfer *transfer, CURLcode code)
{
    struct call *const call = &transfer->call;
    long status = 0;
    struct curl_header *header = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_header(transfer->easy, "Retry-After", 0, CURLH_HEADER, -1, &header);
    if (call->stage == STAGE_CONNECT && transfer->config->proxied &&
        code != CURLE_COULDNT_CONNECT) {
        call->stage = STAGE_PROXY;
    }
    /* libcurl takes a reply that ends inside its headers for a whole one. */
    const bool whole = code == CURLE_OK && call->head_at != 0;
    /* The owner may free the transfer while it reads these. */
    char cause[CURL_ERROR_SIZE] = "";
    char retry_after[128];
    snprintf(retry_after, sizeof retry_after, "%s", header != NULL ? header->value : "");
    if (!whole) {
        snprintf(cause, sizeof cause, "%s",
                 call->fault != NULL ? call->fault : explain(transfer, code));
    }
    struct net_buffer body = call->body;
    const struct outcome outcome = {
        .status = whole ? (unsigned)status : 0,
        .stage = call->stage,
        .cause = cause,
        .stale = call->is_reusing && is_break(code),
        .head_at = call->head_at,
        .retry_after = header != NULL ? retry_after : NULL,
        .body = &body,
    };
    curl_multi_remove_handle(transfer->multi, transfer->easy);
    *call = (struct call){0};
    transfer->events->finished(transfer->owner, &outcome, whole && !transfer->is_closed);
    net_buffer_free(&body);
}

static void reach(struct transfer *transfer, enum stage stage)
{
    transfer->call.stage = stage;
    transfer->events->progressed(transfer->owner, stage);
}

/* Returns whether the call goes on. */
static bool drive(struct transfer *transfer, curl_socket_t descriptor, int ready)
{
    int running = 0;
    curl_multi_socket_action(transfer->multi, descriptor, ready, &running);
    /* libcurl has no callback for a TCP connection that has opened. */
    union socket_address peer;
    socklen_t size = sizeof peer;
    if (transfer->call.stage == STAGE_CONNECT && transfer->config->proxied &&
        transfer->poll != NULL && getpeername(transfer->duplicate, &peer.any, &size) == 0) {
        reach(transfer, STAGE_PROXY);
    }
    return running > 0;
}

static void drive_and_finish(struct transfer *transfer, curl_socket_t descriptor, int ready)
{
    int left = 0;
    drive(transfer, descriptor, ready);
    const CURLMsg *const message = curl_multi_info_read(transfer->multi, &left);
    if (message != NULL && message->msg == CURLMSG_DONE) {
        finish(transfer, message->data.result);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct transfer *const transfer = poll->data;
    if (!transfer->call.is_under_way) {
        transfer->events->hung_up(transfer->owner); /* Nothing else can arrive between calls. */
        return;
    }
    if (transfer->call.stage == STAGE_HTTP) {
        reach(transfer, STAGE_HTTP);
    }
    /* libuv stops watching after an error, and libcurl finds the cause when it next reads. */
    if (status != 0) {
        uv_poll_start(poll, transfer->watched, on_ready);
        events = UV_READABLE | UV_WRITABLE;
    }
    drive_and_finish(transfer, transfer->descriptor,
                     ((events & UV_READABLE) != 0 ? CURL_CSELECT_IN : 0) |
                         ((events & UV_WRITABLE) != 0 ? CURL_CSELECT_OUT : 0));
}

static void on_timer(uv_timer_t *timer)
{
    drive_and_finish(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

/* libcurl's callbacks, each of which gets the transfer as `context`. */

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    struct transfer *const transfer = context;
    (void)multi;
    return milliseconds < 0 ? uv_timer_stop(&transfer->timer)
                            : uv_timer_start(&transfer->timer, on_timer, (uint64_t)milliseconds, 0);
}

/* A socket that libcurl lets go of stays watched, which shows a close between calls and spares each
 * call several system calls. */
static int set_watch(CURL *easy, curl_socket_t descriptor, int wanted, void *context, void *unused)
{
    struct transfer *const transfer = context;
    const int events = wanted == CURL_POLL_OUT     ? UV_WRITABLE
                       : wanted == CURL_POLL_INOUT ? UV_READABLE | UV_WRITABLE
                                                   : UV_READABLE;
    (void)easy, (void)unused;
    if (transfer->poll != NULL && descriptor == transfer->descriptor &&
        events != transfer->watched) {
        transfer->watched = events;
        uv_poll_start(transfer->poll, events, on_ready);
    }
    return 0;
}

/* When a reused connection dies, libcurl sends the request again on a new one. Only the caller
 * knows whether that is safe, so there is never a second socket. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct transfer *const transfer = context;
    (void)purpose;
    if (transfer->has_dialed) {
        transfer->call.fault = cut_short;
        return CURL_SOCKET_BAD;
    }
    transfer->has_dialed = true;
    uv_poll_t *const poll = net_allocate(sizeof *poll);
    const int descriptor = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const int duplicate = descriptor >= 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    const int error = duplicate < 0 ? errno : -uv_poll_init(transfer->timer.loop, poll, duplicate);
    if (error != 0) {
        transfer->call.fault = strerror(error);
        close(descriptor);
        close(duplicate);
        free(poll);
        return CURL_SOCKET_BAD;
    }
#ifdef TCP_NOTSENT_LOWAT
    /* Else the service must read megabytes before an upload shows any progress. */
    setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){KERNEL_UNSENT_MAX}, sizeof(int));
#endif
    poll->data = transfer;
    transfer->poll = poll;
    transfer->duplicate = duplicate;
    return transfer->descriptor = descriptor;
}

static int close_socket(void *context, curl_socket_t descriptor)
{
    struct transfer *const transfer = context;
    transfer->is_closed = true;
    return close(descriptor);
}

static CURLcode prepare_tls(CURL *easy, void *tls, void *context)
{
    struct transfer *const transfer = context;
    const struct config *const config = transfer->config;
    char byte = 0;
    (void)easy;
    /* The client speaks first, so anything that is here already is the proxy's own. */
    if (config->proxied && recv(transfer->descriptor, &byte, 1, MSG_PEEK) > 0) {
        transfer->call.fault = not_http;
        return CURLE_ABORTED_BY_CALLBACK;
    }
    reach(transfer, STAGE_TLS);
    return trust_apply(config->tls, tls, config->service.host) ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static int before_request(void *context, char *peer, char *own, int peer_port, int own_port)
{
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    reach(context, STAGE_HTTP);
    return CURL_PREREQFUNC_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static size_t take_header(char *line, size_t one, size_t length, void *context)
{
    struct transfer *const transfer = context;
    struct call *const call = &transfer->call;
    long status = 0;
    (void)one;
    call->is_reusing = false;
    call->head_bytes += length;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if ((line[0] == '\r' || line[0] == '\n') && status >= 200) {
        call->head_at = net_now();
    }
    call->fault = status < 100 ? not_http : call->head_bytes > HEAD_BYTES_MAX ? too_large : NULL;
    return call->fault == NULL ? length : 0;
}

static size_t take_body(char *bytes, size_t one, size_t length, void *context)
{
    struct call *const call = &((struct transfer *)context)->call;
    (void)one;
    call->fault = net_buffer_add(&call->body, bytes, length) ? NULL : too_large;
    return call->fault == NULL ? length : 0;
}

#define SET(option, value) (curl_easy_setopt(transfer->easy, CURLOPT_##option, value) == CURLE_OK)
#define SET_CALLBACK(name, data, function)                                                         \
    (SET(name##FUNCTION, function) && SET(data##DATA, transfer))

/* With these set, libcurl takes nothing from the environment, and reads no file. */
static bool set_options(struct transfer *transfer)
{
    const struct config *const config = transfer->config;
    const char *const login = net_buffer_bytes(&config->proxy_login);
    return SET(ERRORBUFFER, transfer->error) && SET(NOSIGNAL, 1L) &&
           SET(PROTOCOLS_STR, config->service.secure ? "https" : "http") &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(PATH_AS_IS, 1L) &&
           SET(FOLLOWLOCATION, 0L) && SET(RESOLVE, transfer->resolution) &&
           SET(PROXY, config->proxied ? config->proxy.authority : "") && SET(NOPROXY, "") &&
           SET(PROXYUSERPWD, login[0] != '\0' ? login : NULL) && SET(HTTPPROXYTUNNEL, 1L) &&
           SET(SUPPRESS_CONNECT_HEADERS, 1L) && SET(HEADEROPT, (long)CURLHEADER_SEPARATE) &&
           SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) && SET(SSL_VERIFYPEER, 1L) &&
           SET(SSL_VERIFYHOST, 2L) && SET(CAINFO, NULL) && SET(CAPATH, NULL) &&
           SET(SSL_SESSIONID_CACHE, 0L) && SET_CALLBACK(SSL_CTX_, SSL_CTX_, prepare_tls) &&
           SET_CALLBACK(OPENSOCKET, OPENSOCKET, open_socket) &&
           SET_CALLBACK(CLOSESOCKET, CLOSESOCKET, close_socket) &&
           SET_CALLBACK(PREREQ, PREREQ, before_request) &&
           SET_CALLBACK(HEADER, HEADER, take_header) && SET_CALLBACK(WRITE, WRITE, take_body) &&
           curl_multi_setopt(transfer->multi, CURLMOPT_SOCKETFUNCTION, set_watch) == CURLM_OK &&
           curl_multi_setopt(transfer->multi, CURLMOPT_SOCKETDATA, transfer) == CURLM_OK &&
           curl_multi_setopt(transfer->multi, CURLMOPT_TIMERFUNCTION, set_timer) == CURLM_OK &&
           curl_multi_setopt(transfer->multi, CURLMOPT_TIMERDATA, transfer) == CURLM_OK;
}

static void append(struct curl_slist **list, const char *text)
{
    *list = curl_slist_append(*list, text);
    if (*list == NULL) {
        fputs("sonbal: out of memory\n", stderr);
        abort();
    }
}

struct transfer *transfer_open(const struct lookup *lookup, const union socket_address *address,
                               const struct transfer_events *events, void *owner)
{
    struct transfer *const transfer = net_allocate(sizeof *transfer);
    *transfer = (struct transfer){.config = lookup->config,
                                  .events = events,
                                  .owner = owner,
                                  .multi = curl_multi_init(),
                                  .easy = curl_easy_init(),
                                  .shard_header.limit = CONFIG_HEAD_MAX,
                                  .timer.data = transfer};
    uv_timer_init(net_loop_uv(lookup->loop), &transfer->timer);
    const struct net_buffer *const lines = &lookup->config->headers;
    for (size_t at = 0; at < lines->length; at += strlen(net_buffer_bytes(lines) + at) + 1) {
        append(&transfer->headers, net_buffer_bytes(lines) + at);
    }
    /* An IPv6 address needs no lookup, and cannot be written in this form. */
    const struct url *const hop = config_first_hop(lookup->config);
    if (strchr(hop->host, ':') == NULL) {
        const struct address found = address_from_socket(&address->any);
        char entry[sizeof hop->authority + sizeof(struct address_text)];
        snprintf(entry, sizeof entry, "%s:%s", hop->authority, address_format(&found).text);
        append(&transfer->resolution, entry);
    }
    if (transfer->multi == NULL || transfer->easy == NULL || !set_options(transfer)) {
        transfer_close(transfer);
        return NULL;
    }
    return transfer;
}

static struct curl_slist *list_headers(struct transfer *transfer, const char *shard_token)
{
    if (shard_token == NULL) {
        return transfer->headers;
    }
    struct curl_slist *const list = transfer->post_headers;
    net_buffer_cut(&transfer->shard_header, 0);
    net_buffer_add_text(&transfer->shard_header, "X-Tunnel-Shard-Token: ");
    net_buffer_add_text(&transfer->shard_header, shard_token);
    list[0] = (struct curl_slist){(char *)net_buffer_bytes(&transfer->shard_header), &list[1]};
    list[1] = (struct curl_slist){(char *)"Content-Type: application/json", &list[2]};
    /* Otherwise libcurl waits before it sends a large body. */
    list[2] = (struct curl_slist){(char *)"Expect:", transfer->headers};
    return list;
}

void transfer_send(struct transfer *transfer, const struct service_request *request)
{
    const struct net_buffer *const body = request->body;
    struct net_buffer url = {.limit = CONFIG_HEAD_MAX};
    net_buffer_format(&url, "%s%s", net_buffer_bytes(&transfer->config->url), request->suffix);
    transfer->call = (struct call){
        .is_under_way = true,
        .stage = STAGE_CONNECT,
        .is_reusing = transfer->has_dialed,
        .body = {.limit = request->reply_limit},
    };
    const bool added = SET(URL, net_buffer_bytes(&url)) &&
                       SET(HTTPHEADER, list_headers(transfer, request->shard_token)) &&
                       SET(MAXFILESIZE_LARGE, (curl_off_t)request->reply_limit) &&
                       (body == NULL ? SET(HTTPGET, 1L)
                                     : SET(POSTFIELDSIZE_LARGE, (curl_off_t)body->length) &&
                                           SET(POSTFIELDS, net_buffer_bytes(body))) &&
                       curl_multi_add_handle(transfer->multi, transfer->easy) == CURLM_OK;
    net_buffer_free(&url);
    /* A call that libcurl had no memory for is left to its owner's time limit. */
    if (added && !drive(transfer, CURL_SOCKET_TIMEOUT, 0)) {
        uv_timer_start(&transfer->timer, on_timer, 0, 0);
    }
}

void transfer_close(struct transfer *transfer)
{
    if (transfer != NULL) {
        curl_multi_remove_handle(transfer->multi, transfer->easy);
        curl_easy_cleanup(transfer->easy);
        curl_multi_cleanup(transfer->multi);
        if (transfer->poll != NULL) {
            net_close_and_free((uv_handle_t *)transfer->poll, transfer->poll);
            close(transfer->duplicate);
        }
        curl_slist_free_all(transfer->resolution);
        curl_slist_free_all(transfer->headers);
        net_buffer_free(&transfer->shard_header);
        net_buffer_free(&transfer->call.body);
        net_close_and_free((uv_handle_t *)&transfer->timer, transfer);
    }
}
