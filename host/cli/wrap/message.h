/* The JSON-RPC messages in a line. Only their envelopes are parsed, and an id is changed in place,
 * so that the rest passes byte for byte whatever its size, and even if it is not JSON. */
#ifndef HOST_CLI_WRAP_MESSAGE_H
#define HOST_CLI_WRAP_MESSAGE_H

#include "runtime/base/buffer.h"

#include <jansson.h>

enum { MESSAGE_PART_MAX = 64 * 1024 };

struct message {
    struct bytes text;
    json_t *id; /* Either may be NULL. */
    json_t *method;

    /* What is to become of it. The replacement is taken. */
    bool is_dropped;
    struct bytes replaced;
    json_t *replacement;
};

struct conversation;

/* Shows `note` each message of the line, and then appends what is left of the line. */
void message_pass_line(struct bytes line, struct buffer *onward, struct conversation *conversation,
                       void (*note)(struct conversation *conversation, struct message *message));

/* A new reference, or NULL if the part is absent, bad, or over MESSAGE_PART_MAX. */
json_t *message_parse_part(struct bytes part);

struct bytes message_parameter(const struct message *message, const char *name);
bool message_is(const struct message *message, const char *method);

/* Appends a message of our own as a line, and takes the reference. */
void message_append_new(struct buffer *onward, json_t *message);

#endif
