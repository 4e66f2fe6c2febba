#include "host/core/connectors/client.h"

#include "host/core/connectors/dispatch.h"
#include "host/core/connectors/misuse.h"
#include "host/core/tools/unread.h"
#include "runtime/base/io.h"

#include <stdlib.h>
#include <string.h>

enum { CLIENTS_MAX = 1024, UNANSWERED_MAX = 1024, UNANSWERED_BYTES_MAX = 64 * 1024 * 1024 };

static struct client *find_client(const struct connector *connector, sonbal_client number)
{
    struct handle *const handle = handle_find(number, HANDLE_CLIENT, connector);
    return handle != NULL ? CONTAINER_OF(handle, struct client, handle) : NULL;
}

/* Unlocks, and says so if the context was not found. */
static enum sonbal_result conclude(struct connector *connector, const char *function,
                                   enum sonbal_result result)
{
    handles_unlock();
    return result != SONBAL_STALE
               ? result
               : connector_breach(connector, result, function,
                                  "the client handle is stale; use each only until it is closed");
}

static enum sonbal_result client_open(const struct sonbal_host *host,
                                      enum sonbal_transport transport, sonbal_client *number)
{
    struct connector *const connector = connector_of(host);
    if (number == NULL || (unsigned)transport > SONBAL_TRANSPORT_RELAY ||
        !connector_is_live(connector)) {
        return connector_breach(connector, SONBAL_INVALID, "client_open",
                                "it needs a known transport and a place for the handle, between "
                                "start and destroy");
    }
    handles_lock();
    const enum sonbal_result result = dispatch_is_stopping()              ? SONBAL_STOPPING
                                      : connector->clients >= CLIENTS_MAX ? SONBAL_BUSY
                                                                          : SONBAL_OK;
    if (result == SONBAL_OK) {
        struct client *const client = memory_zeroed(sizeof *client);
        handle_add(&client->handle, HANDLE_CLIENT, connector);
        *number = client->number = client->handle.number;
        peer_open(&client->peer, transport);
        TAILQ_INIT(&client->queued);
        TAILQ_INIT(&client->started);
        TAILQ_INIT(&client->abandoned);
        connector->clients++;
        dispatch_add(client);
    }
    handles_unlock();
    return result;
}

void submission_abandon(struct submission *submission, enum sonbal_abandon_reason reason)
{
    if (submission->abandonment != ABANDONMENT_ASKED) {
        submission->abandonment = ABANDONMENT_ASKED;
        TAILQ_INSERT_TAIL(&submission->client->abandoned, submission, abandoned_link);
    }
    submission->reason = reason;
    dispatch_attend(submission->client);
}

void client_note_reply(struct client *client, size_t length)
{
    if (client->paused && client->handle.number != 0 && !client->handle.owner->counts_unread) {
        client->unread_bytes += (ptrdiff_t)length;
        unread_count((ptrdiff_t)length);
    }
}

static void forget_unread(struct client *client)
{
    unread_count(-client->unread_bytes);
    client->unread_bytes = 0;
}

void client_shut(struct client *client)
{
    struct submission *submission = NULL;
    TAILQ_FOREACH (submission, &client->started, link) {
        submission_abandon(submission, SONBAL_ABANDON_CANCEL);
    }
    TAILQ_FOREACH (submission, &client->queued, link) {
        submission_abandon(submission, SONBAL_ABANDON_CANCEL);
    }
    forget_unread(client);
    handle_remove(&client->handle);
    client->handle.owner->clients--;
    dispatch_attend(client);
}

static enum sonbal_result client_close(const struct sonbal_host *host, sonbal_client number)
{
    struct connector *const connector = connector_of(host);
    handles_lock();
    struct client *const client = find_client(connector, number);
    if (client != NULL) {
        client_shut(client);
    }
    return conclude(connector, "client_close", client != NULL ? SONBAL_OK : SONBAL_STALE);
}

static enum sonbal_result client_pause(const struct sonbal_host *host, sonbal_client number,
                                       int paused)
{
    struct connector *const connector = connector_of(host);
    handles_lock();
    struct client *const client = find_client(connector, number);
    if (client != NULL && client->paused != (paused != 0)) {
        client->paused = paused != 0;
        forget_unread(client);
        dispatch_attend(client);
    }
    return conclude(connector, "client_pause", client != NULL ? SONBAL_OK : SONBAL_STALE);
}

static enum sonbal_result count_unread(const struct sonbal_host *host, ptrdiff_t change)
{
    struct connector *const connector = connector_of(host);
    handles_lock();
    const bool valid =
        change >= -connector->unread_bytes && change <= PTRDIFF_MAX / 64 - connector->unread_bytes;
    if (valid) {
        connector->counts_unread = true;
        connector->unread_bytes += change;
        unread_count(change);
    }
    handles_unlock();
    return valid ? SONBAL_OK
                 : connector_breach(connector, SONBAL_INVALID, "count_unread",
                                    "the total is impossible; take off only what was added");
}

bool client_has_room(const struct client *client)
{
    return client->unanswered < UNANSWERED_MAX &&
           client->handle.owner->unanswered_bytes < UNANSWERED_BYTES_MAX;
}

/* Of a header that is too long, enough is kept to refuse it. */
static size_t header_size(const char *value)
{
    return value != NULL ? strnlen(value, SONBAL_HEADER_MAX + 1) + 1 : 0;
}

static struct submission *copy_message(struct sonbal_message message)
{
    const char **const headers[] = {&message.protocol_version, &message.method, &message.name,
                                    &message.session_id};
    size_t size = sizeof(struct submission);
    for (size_t index = 0; index < COUNT_OF(headers); index++) {
        size += header_size(*headers[index]);
    }
    struct submission *const submission = memory_zeroed(size);
    char *room = (char *)(submission + 1);
    for (size_t index = 0; index < COUNT_OF(headers); index++) {
        const size_t length = header_size(*headers[index]);
        if (length > 0) {
            *headers[index] = memcpy(room, *headers[index], length - 1);
            room += length;
        }
    }
    buffer_append(&submission->body, message.body != NULL ? message.body : "", message.body_length);
    message.body = buffer_text(&submission->body);
    submission->exchange.origin.peer = origin_name_of(message.peer);
    message.peer = NULL;
    submission->message = message;
    submission->exchange.deadline_ms =
        message.timeout_ms != 0 ? io_now_ms() + message.timeout_ms : 0;
    submission->cost = size + message.body_length;
    return submission;
}

static enum sonbal_result enqueue(struct client *client, struct submission *submission,
                                  sonbal_request *request)
{
    if (dispatch_is_stopping()) {
        return SONBAL_STOPPING;
    }
    if (!client_has_room(client)) {
        client->told_busy = true;
        return SONBAL_BUSY;
    }
    submission->client = client;
    handle_add(&submission->handle, HANDLE_REQUEST, client->handle.owner);
    if (request != NULL) {
        *request = submission->handle.number;
    }
    client->unanswered++;
    client->handle.owner->unanswered_bytes += submission->cost;
    TAILQ_INSERT_TAIL(&client->queued, submission, link);
    dispatch_attend(client);
    return SONBAL_OK;
}

static enum sonbal_result submit(const struct sonbal_host *host, sonbal_client number,
                                 const struct sonbal_message *given, sonbal_request *request)
{
    struct connector *const connector = connector_of(host);
    struct sonbal_message message = {0};
    if (given != NULL) {
        /* A size that ends inside a pointer must not yield half of one. */
        memcpy(&message, given,
               size_min(given->size - given->size % sizeof message.body, sizeof message));
    }
    if (message.size < offsetof(struct sonbal_message, context) ||
        (unsigned)message.kind > SONBAL_MESSAGE_END_SESSION ||
        message.body_length > SONBAL_MESSAGE_MAX ||
        (message.body == NULL && message.body_length > 0)) {
        return connector_breach(connector, SONBAL_INVALID, "submit",
                                "the message is malformed; set its size, a known kind, and a body "
                                "of at most SONBAL_MESSAGE_MAX bytes");
    }
    struct submission *const submission = copy_message(message);
    submission->exchange.origin.connector = origin_name_of(connector->library.descriptor.name);
    handles_lock();
    struct client *const client = find_client(connector, number);
    const enum sonbal_result result =
        client != NULL ? enqueue(client, submission, request) : SONBAL_STALE;
    if (result != SONBAL_OK) {
        buffer_free(&submission->body);
        free(submission);
    }
    return conclude(connector, "submit", result);
}

static enum sonbal_result abandon(const struct sonbal_host *host, sonbal_request request,
                                  enum sonbal_abandon_reason reason)
{
    struct connector *const connector = connector_of(host);
    if ((unsigned)reason > SONBAL_ABANDON_DISCONNECT) {
        return connector_breach(connector, SONBAL_INVALID, "abandon",
                                "the reason is unknown; give an enum sonbal_abandon_reason");
    }
    handles_lock();
    struct handle *const handle = handle_find(request, HANDLE_REQUEST, connector);
    struct submission *const submission =
        handle != NULL ? CONTAINER_OF(handle, struct submission, handle) : NULL;
    const bool open = submission != NULL && submission->abandonment == ABANDONMENT_NONE;
    if (open) {
        submission_abandon(submission, reason);
    }
    handles_unlock();
    /* To another thread a reply can be on its way, so there this is no breach. */
    if (!open && connector_on_loop_thread()) {
        return connector_breach(connector, SONBAL_STALE, "abandon",
                                "the request handle is stale; abandon each at most once, and "
                                "before its reply");
    }
    return open ? SONBAL_OK : SONBAL_STALE;
}

void client_fill_table(struct sonbal_host *host)
{
    host->client_open = client_open;
    host->client_close = client_close;
    host->client_pause = client_pause;
    host->submit = submit;
    host->abandon = abandon;
    host->count_unread = count_unread;
}
