#include "batch.h"

#include "config.h"
#include "url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NAME_MAX_BYTES = 1024, SHARD_TOKEN_MAX = 8192 };

/* The message comes last, and is the one part that is left for the host to parse. */
enum part { REQUEST_ID, TYPE, SHARD_TOKEN, CHANNEL, TIMEOUT, HEADERS, MESSAGE, PART_COUNT };
_Static_assert((int)MESSAGE == (int)ENVELOPE_PARTS, "an envelope holds each parsed part");

static const char *const part_names[PART_COUNT] = {"request_id", "command_type",     "shard_token",
                                                   "channel",    "response_timeout", "headers",
                                                   "jsonrpc"};

bool batch_open(struct bytes body, struct scan *commands)
{
    json_parts_find(body, (const char *const[]){"commands"}, &body, 1);
    return scan_enter(commands, body) && !commands->in_object;
}

/* The service's durations are signed 64-bit counts of nanoseconds; more is an overflow. */
static uint64_t read_timeout(const char *text)
{
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } units[] = {{"ns", 1},         {"us", 1000},       {"ms", 1000000},
                 {"s", 1000000000}, {"m", 60000000000}, {"h", 3600000000000}};
    const size_t digits = strspn(text, "0123456789");
    const uint64_t count = strtoull(text, NULL, 10);
    for (size_t index = 0; digits > 0 && index < sizeof units / sizeof *units; index++) {
        if (strcmp(text + digits, units[index].name) == 0 &&
            count <= INT64_MAX / units[index].nanoseconds) {
            return count * units[index].nanoseconds / 1000000;
        }
    }
    return NO_TIMEOUT;
}

/* The header's first value, trimmed, for free(); or NULL. */
static char *copy_header(json_t *headers, const char *wanted)
{
    const char *name;
    json_t *values;
    json_object_foreach (headers, name, values) {
        const char *value = json_string_value(json_array_get(values, 0));
        if (value != NULL && strcasecmp(name, wanted) == 0) {
            value += strspn(value, " \t");
            size_t length = strlen(value);
            while (length > 0 && (value[length - 1] == ' ' || value[length - 1] == '\t')) {
                length--;
            }
            return net_copy(value, length);
        }
    }
    return NULL;
}

static void read_message(struct envelope *envelope, struct bytes body)
{
    static const char *const names[ENVELOPE_HEADERS] = {"MCP-Protocol-Version", "Mcp-Method",
                                                        "Mcp-Name", "Mcp-Session-Id"};
    char **const headers = envelope->headers;
    for (size_t index = 0; index < ENVELOPE_HEADERS; index++) {
        headers[index] = copy_header(envelope->parts[HEADERS], names[index]);
    }
    /* An answer must be an object, so anything else gets the host's "invalid request". */
    if (body.length == 0 || body.data[0] != '{') {
        body = (struct bytes){"{}", 2};
    }
    const bool oversized = body.length > SONBAL_MESSAGE_MAX;
    envelope->message = (struct sonbal_message){
        .size = sizeof envelope->message,
        .kind = oversized ? SONBAL_MESSAGE_OVERSIZED : SONBAL_MESSAGE_JSONRPC,
        .body = body.data,
        .body_length = oversized ? SONBAL_MESSAGE_MAX : body.length,
        .protocol_version = headers[0],
        .method = headers[1],
        .name = headers[2],
        .session_id = headers[3],
    };
}

static const char *text_of(const struct envelope *envelope, enum part part, const char *fallback)
{
    const json_t *const value = envelope->parts[part];
    return json_string_length(value) > 0 ? json_string_value(value) : fallback;
}

void envelope_read(struct envelope *envelope, struct bytes command)
{
    struct bytes spans[PART_COUNT];
    *envelope = (struct envelope){0};
    json_parts_find(command, part_names, spans, PART_COUNT);
    for (size_t index = 0; index < ENVELOPE_PARTS; index++) {
        envelope->parts[index] = json_parts_parse(spans[index]);
    }
    envelope->request_id = text_of(envelope, REQUEST_ID, "");
    envelope->type = text_of(envelope, TYPE, "");
    envelope->shard_token = text_of(envelope, SHARD_TOKEN, "");
    envelope->channel = text_of(envelope, CHANNEL, CONFIG_CHANNEL);
    envelope->timeout_ms = read_timeout(text_of(envelope, TIMEOUT, ""));
    read_message(envelope, spans[MESSAGE]);
    if (strcmp(envelope->type, "session_termination") == 0) {
        envelope->message.kind = SONBAL_MESSAGE_END_SESSION;
        envelope->message.body_length = 0;
    } else if (strcmp(envelope->type, "jsonrpc") != 0) {
        envelope->fault = "its type is unknown";
    }
    if (envelope->request_id[0] == '\0' || strlen(envelope->request_id) > NAME_MAX_BYTES) {
        envelope->fault = "its request_id is missing or too long";
    } else if (spans[CHANNEL].length > 0 && !json_is_string(envelope->parts[CHANNEL]) &&
               !json_is_null(envelope->parts[CHANNEL])) {
        envelope->fault = "its channel is not a valid string";
    } else if (strlen(envelope->channel) > NAME_MAX_BYTES) {
        envelope->fault = "its channel is too long";
    } else if (!is_header_value(envelope->shard_token) ||
               strlen(envelope->shard_token) > SHARD_TOKEN_MAX) {
        envelope->fault = "its shard_token cannot be sent as a header";
    }
}

void envelope_free(struct envelope *envelope)
{
    for (size_t index = 0; index < ENVELOPE_PARTS; index++) {
        json_decref(envelope->parts[index]);
    }
    for (size_t index = 0; index < ENVELOPE_HEADERS; index++) {
        free(envelope->headers[index]);
    }
}
