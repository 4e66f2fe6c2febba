#include "post.h"

#include "outbox.h"

#include <stdlib.h>
#include <string.h>

enum rpc_error { INVALID_REQUEST = -32600, INTERNAL_ERROR = -32603 };

enum { BAD_REQUEST = 400, ID_MAX = 4096 };

static char *copy(const char *text)
{
    return net_copy(text, strlen(text));
}

static char *copy_id(const struct sonbal_message *message)
{
    struct bytes id;
    json_parts_find((struct bytes){message->body, message->body_length},
                    (const char *const[]){"id"}, &id, 1);
    return net_copy(id.data, id.length <= ID_MAX ? id.length : 0);
}

struct addressee addressee_of(const struct envelope *envelope)
{
    return (struct addressee){
        .request_id = copy(envelope->request_id),
        .shard_token = copy(envelope->shard_token),
        .channel = copy(envelope->channel),
        .id = copy_id(&envelope->message),
        .termination = envelope->message.kind == SONBAL_MESSAGE_END_SESSION,
    };
}

void addressee_free(struct addressee *addressee)
{
    free(addressee->request_id);
    free(addressee->shard_token);
    free(addressee->channel);
    free(addressee->id);
}

static int add_text(const char *bytes, size_t length, void *buffer)
{
    return net_buffer_add(buffer, bytes, length) ? 0 : -1;
}

/* With no `content_type` the output's body is left out. Otherwise it is spliced in as it is, so
 * that ids and errors cannot change on the way. */
static struct net_buffer write_post(const struct addressee *to, const char *type, unsigned status,
                                    const char *content_type, const struct sonbal_output *output)
{
    struct net_buffer post = {.limit = OUTBOX_BODY_MAX};
    json_t *const fields = json_pack("{ss ss si ss}", "request_id", to->request_id, "channel",
                                     to->channel, "resp_code", (int)status, "resp_type", type);
    json_t *const headers = json_object();
    if (content_type != NULL) {
        json_object_set_new(headers, "Content-Type", json_pack("[s]", content_type));
    }
    if (output->session_id != NULL) {
        json_object_set_new(headers, "Mcp-Session-Id", json_pack("[s]", output->session_id));
    }
    if (json_object_size(headers) > 0) {
        json_object_set(fields, "resp_headers", headers);
    }
    json_dump_callback(fields, add_text, &post, JSON_COMPACT);
    if (content_type != NULL) {
        net_buffer_cut(&post, post.length - 1);
        net_buffer_add_text(&post, ",\"resp_json\":");
        net_buffer_add(&post, output->body, output->body_length);
        net_buffer_add_text(&post, "}");
    }
    json_decref(headers);
    json_decref(fields);
    return post;
}

struct net_buffer post_notification(const struct addressee *to, const struct sonbal_output *output)
{
    return write_post(to, "jsonrpc_notify", 200, "text/event-stream", output);
}

static struct net_buffer post_response(const struct addressee *to,
                                       const struct sonbal_output *output)
{
    return write_post(to, "jsonrpc_response", output->status, "application/json", output);
}

/* Returns false if the message was not a request, so that no error can answer it. */
static bool post_error(const struct addressee *to, unsigned status, enum rpc_error code,
                       const char *message, struct net_buffer *post)
{
    json_t *const id = json_parts_parse((struct bytes){to->id, strlen(to->id)});
    if (id == NULL) {
        return false;
    }
    struct net_buffer body = {.limit = OUTBOX_BODY_MAX};
    json_t *const error = json_pack("{ss so s{si ss}}", "jsonrpc", "2.0", "id", id, "error", "code",
                                    (int)code, "message", message);
    json_dump_callback(error, add_text, &body, JSON_COMPACT);
    json_decref(error);
    const struct sonbal_output output = {
        .status = status, .body = net_buffer_bytes(&body), .body_length = body.length};
    *post = post_response(to, &output);
    net_buffer_free(&body);
    return true;
}

struct net_buffer post_reply(const struct addressee *to, const struct sonbal_output *output)
{
    if (to->termination) {
        return write_post(to, "session_termination_response", output->status, NULL, output);
    }
    if (output->body_length > 0) {
        return post_response(to, output);
    }
    struct net_buffer post;
    if (output->status == POST_NOT_RUN &&
        post_error(to, POST_NOT_RUN, INTERNAL_ERROR,
                   "Sonbal is shutting down, and did not run this request; send it again.",
                   &post)) {
        return post;
    }
    return write_post(to, "notify_ack", output->status, NULL, output);
}

struct net_buffer post_wrong_channel(const struct addressee *to)
{
    struct net_buffer post;
    if (!to->termination &&
        post_error(to, BAD_REQUEST, INVALID_REQUEST,
                   "Sonbal does not serve this channel, and did not run this request; send it on "
                   "the channel " CONFIG_CHANNEL ".",
                   &post)) {
        return post;
    }
    return post_reply(to, &(struct sonbal_output){.status = BAD_REQUEST});
}

bool post_too_large(const struct addressee *to, struct net_buffer *post)
{
    return post_error(
        to, 200, INTERNAL_ERROR,
        "Sonbal carried out this request, but the answer is too large for the tunnel. "
        "If it is safe to repeat, ask for less with max_output_bytes or maximum_bytes.",
        post);
}
