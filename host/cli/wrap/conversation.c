#include "host/cli/wrap/conversation.h"

#include "host/base/json/value.h"
#include "host/cli/wrap/message.h"
#include "net/scan.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Past these, the oldest entry or the long one is not remembered. The message still passes. */
    TABLE_MAX = 4096,
    ENTRY_BYTES_MAX = 4096,
    INTERNAL_ERROR = -32603,
};

/* Of the requests that are repeated, whose answers the client must not see. */
static const char own_id[] = "sonbal-repeat-";

/* Stores `value` under `name`, or with no value removes that entry. */
static void record(json_t *table, const json_t *name, json_t *value)
{
    struct buffer key = {0};
    if (name != NULL) {
        value_append(&key, name);
        json_object_del(table, key.data);
        if (value != NULL && json_dumpb(value, NULL, 0, JSON_ENCODE_ANY) <= ENTRY_BYTES_MAX) {
            json_object_set(table, key.data, value);
        }
    }
    if (json_object_size(table) > TABLE_MAX) {
        json_object_del(table, json_object_iter_key(json_object_iter(table)));
    }
    buffer_free(&key);
}

/* A new server counts its ids from the start again. They get a prefix of its own, so that a late
 * answer to an earlier server's question is never taken for an answer to the new one's. */
static struct buffer prefix_of(const struct conversation *conversation)
{
    struct buffer prefix = {0};
    buffer_printf(&prefix, "sonbal-%u-", conversation->restarts);
    return prefix;
}

/* `part` is the id of a server's question, which is open from now on or no longer. */
static void note_question(struct conversation *conversation, struct message *message,
                          struct bytes part, bool is_open)
{
    json_t *id = message_parse_part(part);
    if (id != NULL && conversation->restarts > 0) {
        struct buffer text = prefix_of(conversation);
        value_append(&text, id);
        json_decref(id);
        id = json_string(text.data);
        message->replaced = part;
        message->replacement = json_incref(id);
        buffer_free(&text);
    }
    record(conversation->server_ids, id, is_open ? id : NULL);
    json_decref(id);
}

static void remove_prefix(const struct conversation *conversation, struct message *answer)
{
    struct buffer prefix = prefix_of(conversation);
    const char *const id = value_text(answer->id);
    if (id != NULL && text_starts_with(id, prefix.data)) {
        answer->replaced = scan_member(answer->text, "id");
        answer->replacement = message_parse_part(bytes_of_text(id + prefix.length));
    }
    answer->is_dropped = answer->replacement == NULL;
    buffer_free(&prefix);
}

static void note_setup(struct conversation *conversation, const struct message *message)
{
    json_t *name = NULL;
    json_t *whole = NULL;
    if (message_is(message, "notifications/initialized") ||
        message_is(message, "logging/setLevel")) {
        name = json_incref(message->method);
    } else if (message_is(message, "resources/subscribe") ||
               message_is(message, "resources/unsubscribe")) {
        name = message_parse_part(message_parameter(message, "uri"));
    }
    if (name != NULL && !message_is(message, "resources/unsubscribe")) {
        whole = message_parse_part(message->text);
    }
    record(conversation->setup, name, whole);
    json_decref(name);
    json_decref(whole);
}

static void note_client(struct conversation *conversation, struct message *message)
{
    if (message->method == NULL && message->id != NULL) {
        record(conversation->server_ids, message->id, NULL);
        if (conversation->restarts > 0) {
            remove_prefix(conversation, message);
        }
    } else if (message_is(message, "initialize") && message->id != NULL) {
        json_decref(conversation->initialize);
        conversation->initialize = message_parse_part(message->text);
        conversation->handshake = HANDSHAKE_ASKED;
    } else if (message_is(message, "notifications/cancelled")) {
        json_t *const id = message_parse_part(message_parameter(message, "requestId"));
        record(conversation->client_ids, id, NULL);
        json_decref(id);
    } else {
        record(conversation->client_ids, message->id, message->id);
        note_setup(conversation, message);
    }
}

static void repeat(struct conversation *conversation, json_t *message, size_t number)
{
    json_t *const copy = json_copy(message);
    if (json_object_get(copy, "id") != NULL) {
        json_object_set_new(copy, "id", json_sprintf("%s%zu", own_id, number));
    }
    message_append_new(&conversation->to_server, copy);
}

static void finish_repeating(struct conversation *conversation, struct bytes result)
{
    static const char *const lists[] = {"tools", "prompts", "resources"};
    const char *key = NULL;
    json_t *message = NULL;
    size_t number = 0;
    conversation->handshake = HANDSHAKE_DONE;
    json_object_foreach (conversation->setup, key, message) {
        repeat(conversation, message, ++number);
    }
    /* The new server may see other files, and so offer other things. */
    json_t *const offers = message_parse_part(scan_member(result, "capabilities"));
    for (size_t index = 0; index < COUNT_OF(lists); index++) {
        if (json_is_true(json_object_get(json_object_get(offers, lists[index]), "listChanged"))) {
            json_t *const method = json_sprintf("notifications/%s/list_changed", lists[index]);
            message_append_new(&conversation->to_client, json_pack("{so}", "method", method));
        }
    }
    json_decref(offers);
}

static void note_answer(struct conversation *conversation, struct message *answer)
{
    const char *const id = value_text(answer->id);
    answer->is_dropped = conversation->restarts > 0 && id != NULL && text_starts_with(id, own_id);
    if (conversation->handshake == HANDSHAKE_REPEATING && answer->is_dropped) {
        const struct bytes result = scan_member(answer->text, "result");
        conversation->handshake = HANDSHAKE_REJECTED;
        if (result.length > 0) {
            finish_repeating(conversation, result);
        }
    } else if (conversation->handshake == HANDSHAKE_ASKED &&
               json_equal(answer->id, json_object_get(conversation->initialize, "id"))) {
        const bool accepted = scan_member(answer->text, "result").length > 0;
        conversation->handshake = accepted ? HANDSHAKE_DONE : HANDSHAKE_NONE;
    }
    record(conversation->client_ids, answer->id, NULL);
}

static void note_server(struct conversation *conversation, struct message *message)
{
    if (message->method == NULL) {
        note_answer(conversation, message);
    } else if (message->id != NULL) {
        note_question(conversation, message, scan_member(message->text, "id"), true);
    } else if (message_is(message, "notifications/cancelled") &&
               conversation->handshake != HANDSHAKE_NONE) {
        /* With no handshake, a server cancels only what the client asked for. */
        note_question(conversation, message, message_parameter(message, "requestId"), false);
    }
}

void conversation_from_client(struct conversation *conversation, struct bytes line)
{
    message_pass_line(line, &conversation->to_server, conversation, note_client);
}

void conversation_from_server(struct conversation *conversation, struct bytes line)
{
    message_pass_line(line, &conversation->to_client, conversation, note_server);
}

void conversation_restart(struct conversation *conversation)
{
    const char *key = NULL;
    json_t *id = NULL;
    json_object_foreach (conversation->client_ids, key, id) {
        message_append_new(
            &conversation->to_client,
            json_pack("{sOs{siss}}", "id", id, "error", "code", INTERNAL_ERROR, "message",
                      "Sonbal restarted this server because its sandbox changed. The request "
                      "may or may not have taken effect; check before you repeat it."));
    }
    json_object_foreach (conversation->server_ids, key, id) {
        message_append_new(&conversation->to_client,
                           json_pack("{sss{sOss}}", "method", "notifications/cancelled", "params",
                                     "requestId", id, "reason", "The server was restarted."));
    }
    json_object_clear(conversation->client_ids);
    json_object_clear(conversation->server_ids);
    conversation->restarts++;
    buffer_free(&conversation->to_server);
    if (conversation->handshake != HANDSHAKE_NONE && conversation->initialize == NULL) {
        conversation->handshake = HANDSHAKE_REJECTED; /* It was too long to keep. */
    } else if (conversation->handshake == HANDSHAKE_ASKED) {
        message_append_new(&conversation->to_server, json_copy(conversation->initialize));
    } else if (conversation->handshake != HANDSHAKE_NONE) {
        conversation->handshake = HANDSHAKE_REPEATING;
        repeat(conversation, conversation->initialize, 0);
    }
}

void conversation_open(struct conversation *conversation)
{
    *conversation = (struct conversation){
        .setup = json_object(), .client_ids = json_object(), .server_ids = json_object()};
}

void conversation_close(struct conversation *conversation)
{
    buffer_free(&conversation->to_client);
    buffer_free(&conversation->to_server);
    json_decref(conversation->initialize);
    json_decref(conversation->setup);
    json_decref(conversation->client_ids);
    json_decref(conversation->server_ids);
}
