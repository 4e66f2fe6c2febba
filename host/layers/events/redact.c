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
    /* Twice what a tool takes. Only a host tool's call or `sonbal exec` can be longer. */
    ARGUMENTS_BYTES_MAX = 256 * 1024,
    SECRETS_MAX = 256,
    TOKEN_LENGTH_MIN = 20,
    /* So that a credential which the cut would split is still seen whole. */
    LOOKAHEAD_BYTES = 8 * 1024,
    /* The longest USER:PASSWORD before an "@", with and without a scheme. The bounds keep the time
     * for a long argument in proportion to its length. */
    URL_USER_BYTES_MAX = 8 * 1024,
    BARE_USER_BYTES_MAX = 1024,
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

/* strcspn, which looks no further than `limit` bytes. */
static size_t length_before(const char *text, const char *stops, size_t limit)
{
    size_t length = strnlen(text, limit);
    for (; *stops != '\0'; stops++) {
        const char *const stop = memchr(text, *stops, length);
        length = stop != NULL ? (size_t)(stop - text) : length;
    }
    return length;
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
    while (strchr(" \t\r\n;&|", text[length]) == NULL) {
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
    const size_t first = strcspn(authority, ":@/ \t\r\n");
    if (authority[first] != ':' && authority[first] != '@') {
        return 0;
    }
    const size_t length = length_before(authority, " \t\r\n", URL_USER_BYTES_MAX);
    const char *const after_port =
        authority + first + 1 + strspn(authority + first + 1, "0123456789");
    const bool may_be_port =
        authority[first] == ':' && strchr("/?#\"' \t\r\n", *after_port) != NULL;
    const char *end = memrchr(authority, '@', length);
    if (end == NULL && !may_be_port && authority[0] != '[') {
        end = memrchr(authority, '@', length_before(authority, "\n", URL_USER_BYTES_MAX));
    }
    /* A scoped package in a registry, as in localhost:4873/@scope/name. */
    const bool is_scope = may_be_port && *after_port == '/' && end == after_port + 1;
    return end != NULL && !is_scope ? (size_t)(end - authority) : 0;
}

/* The same for the password of USER:PASSWORD@HOST, with no scheme before it. */
static size_t bare_password_length(struct bytes user, const char *password)
{
    const size_t length = length_before(password, " \t\r\n\"'", BARE_USER_BYTES_MAX);
    const char *const end = memrchr(password, '@', length);
    const bool is_other = end == NULL || pattern_lists_word(" npm jsr mailto github ", user) ||
                          text_starts_with(end, "@sha256:") ||
                          memmem(password, length, "://", 3) != NULL;
    return is_other ? 0 : (size_t)(end - password);
}

/* The length of a value that runs to the end of its line. If its name starts the line, it also
 * takes the lines below that are indented further, as in YAML. */
static size_t line_value_length(const char *start, const char *name, const char *value)
{
    const char *line = name;
    while (line > start && strchr(" \t\"'", line[-1]) != NULL) {
        line--;
    }
    size_t length = strcspn(value, "\n");
    if (line == start || line[-1] == '\n') {
        const size_t indent = strspn(line, " \t");
        while (value[length] == '\n' && strspn(value + length + 1, " \t") > indent) {
            length += 1 + strcspn(value + length + 1, "\n");
        }
    }
    return length;
}

/* `start` is the start of the text that holds the word. */
static struct sequel sequel_of(struct bytes word, const char *start)
{
    const char before = *(word.data > start ? word.data - 1 : " ");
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
    return (struct sequel){kept, is_header ? line_value_length(start, word.data, value)
                                           : shell_word_length(value)};
}

/* Masks what its shape or its name gives away. */
static void append_redacted(struct buffer *output, const char *line)
{
    for (const char *text = line; *text != '\0';) {
        if (text_starts_with(text, "-----BEGIN")) {
            const char *const end = strstr(text, "\n-----END");
            buffer_append_text(output, MASK_TEXT);
            text = end != NULL ? end + 1 + strcspn(end + 1, "\"'\n") : text + strlen(text);
            continue;
        }
        const size_t length = names_length(text);
        if (length == 0 || is_token(text, length)) {
            buffer_append(output, length == 0 ? text : MASK_TEXT,
                          length == 0 ? 1 : strlen(MASK_TEXT));
            text += length == 0 ? 1 : length;
            continue;
        }
        const struct sequel sequel = sequel_of((struct bytes){text, length}, line);
        buffer_append(output, text, length + sequel.kept);
        buffer_append_text(output, sequel.masked > 0 ? MASK_TEXT : "");
        text += length + sequel.kept + sequel.masked;
    }
}

static bool reads_password(struct bytes text)
{
    bool found = false;
    for (size_t index = 0; index < COUNT_OF(password_readers); index++) {
        found = found || bytes_contain(text, bytes_of_text(password_readers[index]));
    }
    return found;
}

/* If `line` gives a here-document to a program that reads a password, returns the length of that
 * document, which starts after the line's newline; otherwise 0. */
static size_t password_document_length(struct bytes line)
{
    const char *name = memmem(line.data, line.length, "<<", 2);
    if (name == NULL || name[2] == '<' || !reads_password(line)) {
        return 0;
    }
    name += strspn(name, "<- \t\\\"'");
    const size_t name_length = names_length(name);
    const char *const body = line.data + line.length + 1;
    const char *end = body;
    while (*end != '\0') {
        const char *const word = end + strspn(end, "\t");
        if (strcspn(word, "\r\n") == name_length && memcmp(word, name, name_length) == 0) {
            return end > body ? (size_t)(end - body) - 1 : 0;
        }
        end += strcspn(end, "\n");
        end += *end == '\n';
    }
    return (size_t)(end - body);
}

static void append_without_password_documents(struct buffer *output, const char *text)
{
    while (*text != '\0') {
        size_t length = strcspn(text, "\n");
        while (length > 0 && text[length] == '\n' && text[length - 1] == '\\') {
            length += 1 + strcspn(text + length + 1, "\n");
        }
        const bool ends = text[length] == '\0';
        const size_t document = ends ? 0 : password_document_length((struct bytes){text, length});
        buffer_append(output, text, length + !ends);
        buffer_append_text(output, document > 0 ? MASK_TEXT : "");
        text += length + !ends + document;
    }
}

/* Masks what its place in a shell's line gives away. Quotes only separate words until a secret
 * starts, so that a line within the line, as after `ssh HOST`, is read too. */
static void append_commands(struct buffer *output, const char *line)
{
    static const char separators[] = " \t\r\n;&|()`\"'\\,[]";
    const bool feeds_password = reads_password(bytes_of_text(line));
    struct option_reader reader = {0};
    bool is_input = false;
    const char *copied = line;
    for (const char *text = line; *text != '\0';) {
        const struct bytes word = {text, strcspn(text, separators)};
        if (word.length == 0) {
            /* A newline ends a command, unless it is escaped or a secret value is still due. */
            const bool ends_line = *text == '\n' && reader.next != OPTION_VALUE_SECRET;
            if (ends_line || strchr(";&|", *text) != NULL) {
                reader = (struct option_reader){0};
                is_input = false;
            }
            text += text_starts_with(text, "\\\r\n") ? 3 : text_starts_with(text, "\\\n") ? 2 : 1;
            continue;
        }
        const size_t kept = is_input ? 0 : options_read(&reader, word);
        if (kept == word.length) {
            is_input = feeds_password && pattern_lists_word(" echo printf <<< ", word);
            text += kept;
            continue;
        }
        const char *start = text;
        while (start > copied && strchr(" \t\r\n;&|", start[-1]) == NULL &&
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

static json_t *redact_within(const char *text, size_t limit)
{
    struct buffer known = {0};
    struct buffer documents = {0};
    struct buffer placed = {0};
    struct buffer clean = {0};
    struct mask mask = {.secrets = &secrets};
    const size_t length = strlen(text);
    mask_feed(&mask, (struct bytes){text, size_min(length, limit + LOOKAHEAD_BYTES)}, &known);
    mask_finish(&mask, &known);
    append_without_password_documents(&documents, buffer_text(&known));
    append_commands(&placed, buffer_text(&documents));
    append_redacted(&clean, buffer_text(&placed));
    if (length > limit) {
        buffer_cut(&clean, text_cut_before(buffer_bytes(&clean), size_min(clean.length, limit)));
        buffer_printf(&clean, "[cut from %zu bytes]", length);
    }
    json_t *const value = value_of_text(buffer_text(&clean));
    buffer_free(&known);
    buffer_free(&documents);
    buffer_free(&placed);
    buffer_free(&clean);
    return value;
}

json_t *redact_text(const char *text)
{
    return redact_within(text, TEXT_BYTES_MAX);
}

/* How much of an argument is not secret, if it is NAME=value with any bytes in the value. */
static size_t assignment_length(const char *text)
{
    const struct bytes name = {text, names_length(text)};
    return text[name.length] == '=' && names_mark_secret(name, text + name.length + 1)
               ? name.length + 1
               : strlen(text);
}

static json_t *redact_argument(struct option_reader *reader, const char *before, const char *text,
                               size_t limit)
{
    const struct bytes word = bytes_of_text(text);
    /* In a shell's line, as after -c or -lc, a command follows the assignments. */
    const bool is_line = before[0] == '-' && before[1] != '-' && before[strlen(before) - 1] == 'c';
    const size_t kept =
        size_min(options_read(reader, word), is_line ? word.length : assignment_length(text));
    if (kept == word.length) {
        return redact_within(text, limit);
    }
    char *const shortened = text_format("%.*s" MASK_TEXT, (int)kept, text);
    json_t *const item = redact_within(shortened, limit);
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
                                             arguments->items[index], ARGUMENTS_BYTES_MAX - size);
        size += strlen(arguments->items[index]) + 1;
        json_array_append_new(list, item);
    }
    if (index < arguments->count) {
        json_array_append_new(list, json_sprintf("[%zu more]", arguments->count - index));
    }
    return list;
}
