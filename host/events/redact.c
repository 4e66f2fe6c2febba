#include "host/events/redact.h"

#include "host/events/events.h"
#include "host/guards/mask.h"
#include "host/json/value.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    TEXT_BYTES_MAX = 1024,
    ARGUMENTS_BYTES_MAX = 8 * 1024,
    SECRETS_MAX = 256,
    TOKEN_LENGTH_MIN = 20,
    /* So that a credential which the cut would split is still seen whole. */
    LOOKAHEAD_BYTES = 8 * 1024,
};

/* How well-known tokens start, with Sonbal's own first. */
static const char *const token_starts[] = {
    "ws_",         "op_",    "job_",  "ghp_", "gho_",  "ghs_",  "ghu_", "ghr_",
    "github_pat_", "glpat-", "sk-",   "sk_",  "xoxb-", "xoxp-", "AKIA", "ASIA",
    "AIza",        "npm_",   "pypi-", "hf_",  "ya29.", "hvs.",  "eyJ",
};

/* How the names end whose values are secret, as in API_KEY=..., --password ... and headers. */
static const char *const secret_names[] = {
    "token", "secret",     "password",    "passwd",      "passphrase",    "apikey", "api-key",
    "_key",  "access-key", "private-key", "credentials", "authorization", "cookie",
};

static struct strings secrets;

void redact_add_secret(const char *value)
{
    if (secrets.count < SECRETS_MAX && !strings_contain(&secrets, value)) {
        strings_add(&secrets, value);
    }
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] != '\0' && strchr("_-.", text[length]) != NULL)) {
        length++;
    }
    return length;
}

static bool is_secret_name(const char *word, size_t length)
{
    for (size_t index = 0; index < COUNT_OF(secret_names); index++) {
        const size_t size = strlen(secret_names[index]);
        if (length >= size && strncasecmp(word + length - size, secret_names[index], size) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_token(const char *word, size_t length)
{
    for (size_t index = 0; length >= TOKEN_LENGTH_MIN && index < COUNT_OF(token_starts); index++) {
        if (text_starts_with(word, token_starts[index])) {
            return true;
        }
    }
    return false;
}

/* What follows a word: so many bytes to keep, and then so many to mask. */
struct sequel {
    size_t kept;
    size_t masked;
};

static struct sequel sequel_of(const char *word, size_t length)
{
    const char *const rest = word + length;
    if (text_starts_with(rest, "://")) {
        const size_t user = strcspn(rest + 3, "@/ \t\n");
        return (struct sequel){3, rest[3 + user] == '@' ? user : 0};
    }
    const size_t quotes = strspn(rest, "\"'");
    const char joint = rest[quotes];
    if (!is_secret_name(word, length) ||
        (joint != '=' && joint != ':' && (joint != ' ' || word[0] != '-'))) {
        return (struct sequel){0};
    }
    size_t kept = quotes + 1 + strspn(rest + quotes + 1, " ");
    const char quote[] = {rest[kept], '\0'};
    const bool quoted = quote[0] == '"' || quote[0] == '\'';
    kept += quoted;
    const char *const ends = quoted ? quote : joint == ':' ? "\"'\n" : "\"' \t\n&;";
    return (struct sequel){kept, strcspn(rest + kept, ends)};
}

static void append_redacted(struct buffer *output, const char *text)
{
    while (*text != '\0') {
        if (text_starts_with(text, "-----BEGIN")) {
            buffer_append_text(output, MASK_TEXT);
            return;
        }
        const size_t length = word_length(text);
        if (length == 0 || is_token(text, length)) {
            buffer_append(output, length == 0 ? text : MASK_TEXT,
                          length == 0 ? 1 : strlen(MASK_TEXT));
            text += length == 0 ? 1 : length;
            continue;
        }
        const struct sequel sequel = sequel_of(text, length);
        buffer_append(output, text, length + sequel.kept);
        buffer_append_text(output, sequel.masked > 0 ? MASK_TEXT : "");
        text += length + sequel.kept + sequel.masked;
    }
}

/* Lines after the first are left out: they are mostly a file's content, as in a here-document. */
json_t *redact_text(const char *text)
{
    struct buffer known = {0};
    struct buffer clean = {0};
    struct mask mask = {.secrets = &secrets};
    const size_t length = strlen(text);
    mask_feed(&mask, (struct bytes){text, size_min(length, TEXT_BYTES_MAX + LOOKAHEAD_BYTES)},
              &known);
    mask_finish(&mask, &known);
    append_redacted(&clean, buffer_text(&known));
    const size_t blank = strspn(buffer_text(&clean), " \t\r\n");
    const size_t line = blank + strcspn(buffer_text(&clean) + blank, "\n");
    const size_t kept = text_cut_before(buffer_bytes(&clean), size_min(line, TEXT_BYTES_MAX));
    if (kept < clean.length || length > TEXT_BYTES_MAX + LOOKAHEAD_BYTES) {
        clean.length = kept;
        buffer_printf(&clean, "[cut from %zu bytes]", length);
    }
    json_t *const value = value_of_text(buffer_text(&clean));
    buffer_free(&known);
    buffer_free(&clean);
    return value;
}

json_t *events_arguments(const struct strings *arguments)
{
    json_t *const list = json_array();
    size_t size = 0;
    size_t index = 0;
    for (; index < arguments->count && size < ARGUMENTS_BYTES_MAX; index++) {
        const char *const text = arguments->items[index];
        const char *const before = index > 0 ? arguments->items[index - 1] : "";
        const bool secret = before[0] == '-' && text[0] != '-' &&
                            before[word_length(before)] == '\0' &&
                            is_secret_name(before, strlen(before));
        json_t *const item = secret ? json_string(MASK_TEXT) : redact_text(text);
        size += json_string_length(item) + 3;
        json_array_append_new(list, item);
    }
    if (index < arguments->count) {
        json_array_append_new(list, json_sprintf("[%zu more]", arguments->count - index));
    }
    return list;
}
