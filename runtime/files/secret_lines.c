#include "runtime/files/secret_lines.h"

#include "runtime/base/text.h"
#include "runtime/base/url.h"

#include <regex.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum expression { LOGIN, VARIABLE, EXPRESSION_COUNT };

/* A setting is KEY=VALUE, KEY: VALUE or KEY VALUE, and a registry's URL may lead the key. */
#define LOGIN_KEY                                                                                  \
    "(^|[^[:alnum:]/.@-])(_auth|npmAuthIdent|key|otp|[[:alnum:]_-]*(token|password|passphrase|"    \
    "secret|api[_-]?key))(\\[\\])?[\"']?[ \t]*[=: \t]"

static const char *const expressions[EXPRESSION_COUNT] = {
    [LOGIN] = LOGIN_KEY,
    [VARIABLE] = "^[ \t=:]*[\"']?\\$\\{[[:alnum:]_]+(\\?|:?-)?\\}[\"']?[[:space:]]*$",
};

bool secret_lines_remove(struct bytes text, struct buffer *kept)
{
    if (text.length == 0 || memchr(text.data, '\0', text.length) != NULL) {
        return text.length > 0;
    }
    regex_t compiled[EXPRESSION_COUNT];
    for (size_t index = 0; index < EXPRESSION_COUNT; index++) {
        /* The expressions are constant, so only a lack of memory can fail them. */
        if (regcomp(&compiled[index], expressions[index], REG_EXTENDED | REG_ICASE) != 0) {
            memory_exhausted();
        }
    }
    const size_t before = kept->length;
    /* In YAML, a value may go on in the lines that are indented further than its key. */
    size_t value_indent = SIZE_MAX;
    for (size_t start = 0, end = 0; start < text.length; start = end) {
        while (end < text.length && text.data[end] != '\n' && text.data[end] != '\r') {
            end++;
        }
        end += end < text.length && text.data[end] == '\r';
        end += end < text.length && text.data[end] == '\n';
        char *const line = text_format("%.*s", (int)(end - start), text.data + start);
        const size_t indent = strspn(line, " \t");
        regmatch_t key;
        if (indent <= value_indent) {
            const bool is_login = regexec(&compiled[LOGIN], line, 1, &key, 0) == 0 &&
                                  regexec(&compiled[VARIABLE], line + key.rm_eo, 0, NULL, 0) != 0;
            value_indent = is_login && line[key.rm_eo - 1] == ':' ? indent : SIZE_MAX;
            for (const char *rest = line; !is_login && rest != NULL;) {
                rest = url_skip_login(rest, "//", "/ \t\r\n", kept);
                rest = rest != NULL ? url_skip_tokens(rest, kept) : NULL;
            }
        }
        free(line);
    }
    for (size_t index = 0; index < EXPRESSION_COUNT; index++) {
        regfree(&compiled[index]);
    }
    return !bytes_equal(text, (struct bytes){buffer_text(kept) + before, kept->length - before});
}

static bool skip(const char **cursor, const char *word)
{
    *cursor += strspn(*cursor, " \t\r\n");
    const bool found = text_starts_with(*cursor, word);
    *cursor += found ? strlen(word) : 0;
    return found;
}

static bool skip_public_label(const char **cursor)
{
    return skip(cursor, "CERTIFICATE-----") || skip(cursor, "PUBLIC KEY-----");
}

bool secret_is_public(struct bytes text)
{
    static const char base64[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\r\n";
    if (!bytes_contain(text, bytes_of_text("-----BEGIN "))) {
        return false;
    }
    char *const copy = text_format("%.*s", (int)text.length, text.data);
    const char *cursor = copy;
    bool is_public = strlen(copy) == text.length;
    while (is_public && skip(&cursor, "-----BEGIN ")) {
        /* A DER sequence starts with an M in base64. */
        is_public = skip_public_label(&cursor) && skip(&cursor, "M");
        cursor += strspn(cursor, base64);
        is_public = is_public && skip(&cursor, "-----END ") && skip_public_label(&cursor);
    }
    is_public = is_public && *cursor == '\0';
    free(copy);
    return is_public;
}
