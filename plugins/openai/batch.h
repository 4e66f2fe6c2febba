/* Reads the commands in a poll's reply. It does no input or output. */
#ifndef SONBAL_OPENAI_BATCH_H
#define SONBAL_OPENAI_BATCH_H

#include "json_parts.h"

#include <sonbal/connector.h>

#define NO_TIMEOUT UINT64_MAX

/* Sets `commands` to what scan_next takes each command from, or returns false. */
bool batch_open(struct bytes body, struct scan *commands);

enum { ENVELOPE_PARTS = 6, ENVELOPE_HEADERS = 4 };

/* One command. Its strings last until envelope_free, and its message as long as the batch too. */
struct envelope {
    const char *fault;      /* Why it cannot be served, or NULL. */
    const char *request_id; /* This and `type` are "" if they are missing. */
    const char *type;
    const char *shard_token;
    const char *channel;
    uint64_t timeout_ms;
    struct sonbal_message message;
    /* Private. */
    json_t *parts[ENVELOPE_PARTS];
    char *headers[ENVELOPE_HEADERS];
};

void envelope_read(struct envelope *envelope, struct bytes command);
void envelope_free(struct envelope *envelope);

#endif
