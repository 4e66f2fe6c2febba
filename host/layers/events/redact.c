#include "host/layers/events/redact.h"

#include "host/base/json/value.h"
#include "host/base/text/mask.h"
#include "host/base/text/pattern.h"
#include "host/layers/events/events.h"
#include "host/layers/events/names.h"
#include "host/layers/events/options.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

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

/* Programs and options that read a password from standard input. */
static const char *const password_readers[] = {"-stdin", "--with-token", "sudo -S", "passwd"};

static struct strings secrets;

void redact_add_secret(const char *value)
{
    if (secrets.count < SECRETS_MAX && !strings_contain(&secrets, value)) {
        strings_add(&secrets, value);
    }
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

/* The length of `text` up to the `quote` that closes it, or up to its end. */
static size_t quoted_length(const char *text, char quote)
{
    size_t length = 0;
    while (text[length] != '\0' && text[length] != quote) {
        length += quote == '"' && text[length] == '\\' && text[length + 1] != '\0' ? 2 : 1;
    }
    return length;
}

/* The length of the shell word at `text`, with its quoted parts and escapes. */
static size_t shell_word_length(const char *text)
{
    size_t length = 0;
    while (strchr(" \t;&|", text[length]) == NULL) {
        const char first = text[length++];
        if (first == '\\' && text[length] != '\0' && strchr("\"'", text[length]) == NULL) {
            length++;
        } else if (first == '"' || first == '\'') {
            const size_t end = length + quoted_length(text + length, first);
            length = end + (text[end] != '\0');
        }
    }
    return length;
}

/* What follows a word: so many bytes to keep, and then so many to mask. */
struct sequel {
    size_t kept;
    size_t masked;
};

/* The length of a URL's user and password. People leave "/", "@" and spaces in a password
 * unescaped, so it reaches to the last "@" that can be the URL's. */
static size_t user_length(const char *authority)
{
    const size_t first = strcspn(authority, ":@/ \t");
    if (authority[first] != ':' && authority[first] != '@') {
        return 0;
    }
    const size_t length = strcspn(authority, " \t");
    const char *const after_port =
        authority + first + 1 + strspn(authority + first + 1, "0123456789");
    const bool may_be_port = authority[first] == ':' && strchr("/?#\"' \t", *after_port) != NULL;
    const char *end = memrchr(authority, '@', length);
    if (end == NULL && !may_be_port && authority[0] != '[') {
        end = strrchr(authority, '@');
    }
    /* A scoped package in a registry, as in localhost:4873/@scope/name. */
    const bool is_scope = may_be_port && *after_port == '/' && end == after_port + 1;
    return end != NULL && !is_scope ? (size_t)(end - authority) : 0;
}

/* The same for the password of USER:PASSWORD@HOST, with no scheme before it. */
static size_t bare_password_length(struct bytes user, const char *password)
{
    const size_t length = strcspn(password, " \t\"'");
    const char *const end = memrchr(password, '@', length);
    const bool is_other = end == NULL || pattern_lists_word(" npm jsr mailto github ", user) ||
                          text_starts_with(end, "@sha256:") ||
                          memmem(password, length, "://", 3) != NULL;
    return is_other ? 0 : (size_t)(end - password);
}

/* `before` is the character before the word. */
static struct sequel sequel_of(struct bytes word, char before)
{
    const char *const rest = word.data + word.length;
    if (text_starts_with(rest, "://")) {
        const size_t user = user_length(rest + 3);
        /* A host and its port are no name and value. */
        return (struct sequel){3 + (user == 0 ? names_length(rest + 3) : 0), user};
    }
    size_t kept = strspn(rest, "\\\"']");
    kept += strspn(rest + kept, " ");
    const char joint = rest[kept];
    if (joint != '=' && joint != ':') {
        return (struct sequel){0};
    }
    kept += rest[kept + 1] == '>' ? 2 : 1;
    kept += strspn(rest + kept, " ");
    const char *const value = rest + kept;
    if (!names_mark_secret(word, value)) {
        return (struct sequel){rest[0] == ':',
                               rest[0] == ':' ? bare_password_length(word, rest + 1) : 0};
    }
    if ((before == '"' || before == '\'') && joint == rest[0]) {
        /* The quotes hold both the name and the value. */
        return (struct sequel){kept, quoted_length(value, before)};
    }
    /* A header's value has spaces. */
    const bool is_header = joint == ':' && strchr("\\\"'", value[0]) == NULL;
    return (struct sequel){kept, is_header ? strlen(value) : shell_word_length(value)};
}

/* Masks what its shape or its name gives away. */
static void append_redacted(struct buffer *output, const char *line)
{
    for (const char *text = line; *text != '\0';) {
        if (text_starts_with(text, "-----BEGIN")) {
            buffer_append_text(output, MASK_TEXT);
            return;
        }
        const size_t length = names_length(text);
        if (length == 0 || is_token(text, length)) {
            buffer_append(output, length == 0 ? text : MASK_TEXT,
                          length == 0 ? 1 : strlen(MASK_TEXT));
            text += length == 0 ? 1 : length;
            continue;
        }
        const struct sequel sequel =
            sequel_of((struct bytes){text, length}, *(text > line ? text - 1 : " "));
        buffer_append(output, text, length + sequel.kept);
        buffer_append_text(output, sequel.masked > 0 ? MASK_TEXT : "");
        text += length + sequel.kept + sequel.masked;
    }
}

static bool reads_password(const char *line)
{
    bool found = false;
    for (size_t index = 0; index < COUNT_OF(password_readers); index++) {
        found = found || strstr(line, password_readers[index]) != NULL;
    }
    return found;
}

/* Masks what its place in a shell's line gives away. Quotes only separate words until a secret
 * starts, so that a line within the line, as after `ssh HOST`, is read too. */
static void append_commands(struct buffer *output, const char *line)
{
    static const char separators[] = " \t;&|()`\"'\\,[]";
    const bool feeds_password = reads_password(line);
    struct option_reader reader = {0};
    bool is_input = false;
    const char *copied = line;
    for (const char *text = line; *text != '\0';) {
        const struct bytes word = {text, strcspn(text, separators)};
        if (word.length == 0) {
            if (strchr(";&|", *text++) != NULL) {
                reader = (struct option_reader){0};
                is_input = false;
            }
            continue;
        }
        const size_t kept = is_input ? 0 : options_read(&reader, word);
        if (kept == word.length) {
            is_input = feeds_password && pattern_lists_word(" echo printf <<< ", word);
            text += kept;
            continue;
        }
        const char *start = text;
        while (start > copied && strchr(" \t;&|", start[-1]) == NULL &&
               strchr("\"'", *start) == NULL) {
            start--;
        }
        const char *const secret = kept > 0 ? text + kept : start;
        buffer_append(output, copied, (size_t)(secret - copied));
        buffer_append_text(output, MASK_TEXT);
        const char *const end = start + shell_word_length(start);
        text = copied = end > text + word.length ? end : text + word.length;
    }
    buffer_append_text(output, copied);
}

/* Lines after the first are left out: they are mostly a file's content, as in a here-document. */
json_t *redact_text(const char *text)
{
    struct buffer known = {0};
    struct buffer placed = {0};
    struct buffer clean = {0};
    struct mask mask = {.secrets = &secrets};
    const size_t length = strlen(text);
    buffer_reserve(&known, 0);
    mask_feed(&mask, (struct bytes){text, size_min(length, TEXT_BYTES_MAX + LOOKAHEAD_BYTES)},
              &known);
    mask_finish(&mask, &known);
    const size_t blank = strspn(known.data, " \t\r\n");
    const size_t line = blank + strcspn(known.data + blank, "\n");
    known.data[line] = '\0';
    append_commands(&placed, known.data);
    append_redacted(&clean, buffer_text(&placed));
    const size_t kept =
        text_cut_before(buffer_bytes(&clean), size_min(clean.length, TEXT_BYTES_MAX));
    if (kept < clean.length || line < known.length || length > TEXT_BYTES_MAX + LOOKAHEAD_BYTES) {
        clean.length = kept;
        buffer_printf(&clean, "[cut from %zu bytes]", length);
    }
    json_t *const value = value_of_text(buffer_text(&clean));
    buffer_free(&known);
    buffer_free(&placed);
    buffer_free(&clean);
    return value;
}

/* How much of an argument is not secret, if it is NAME=value with any bytes in the value. */
static size_t assignment_length(const char *text)
{
    const struct bytes name = {text, names_length(text)};
    return text[name.length] == '=' && names_mark_secret(name, text + name.length + 1)
               ? name.length + 1
               : strlen(text);
}

static json_t *redact_argument(struct option_reader *reader, const char *before, const char *text)
{
    const struct bytes word = bytes_of_text(text);
    /* In a shell's line, as after -c or -lc, a command follows the assignments. */
    const bool is_line = before[0] == '-' && before[1] != '-' && before[strlen(before) - 1] == 'c';
    const size_t kept =
        size_min(options_read(reader, word), is_line ? word.length : assignment_length(text));
    if (kept == word.length) {
        return redact_text(text);
    }
    char *const shortened = text_format("%.*s" MASK_TEXT, (int)kept, text);
    json_t *const item = redact_text(shortened);
    free(shortened);
    return item;
}

json_t *events_arguments(const struct strings *arguments)
{
    json_t *const list = json_array();
    struct option_reader reader = {0};
    size_t size = 0;
    size_t index = 0;
    for (; index < arguments->count && size < ARGUMENTS_BYTES_MAX; index++) {
        json_t *const item = redact_argument(&reader, index > 0 ? arguments->items[index - 1] : "",
                                             arguments->items[index]);
        size += json_string_length(item) + 3;
        json_array_append_new(list, item);
    }
    if (index < arguments->count) {
        json_array_append_new(list, json_sprintf("[%zu more]", arguments->count - index));
    }
    return list;
}
