#include "host/layers/user_settings/logins.h"

#include "host/base/text/pattern.h"
#include "runtime/base/text.h"
#include "runtime/base/url.h"
#include "runtime/files/secret_lines.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define URL_ENDS " \t\r\n\"'<>"

#define LEFT_OUT "login-left-out"

enum { TOKEN_BYTES_MIN = 16, TOKEN_CHANGES_MIN = 4 };

bool logins_include_key(const char *key)
{
    const char *name = key + strlen(key);
    while (name > key && strchr(":.", name[-1]) == NULL) {
        name--;
    }
    char *const line = text_format("%s=x", name);
    struct buffer kept = {0};
    const bool is_login =
        pattern_word_matches(bytes_of_text("username|credential*|secret-key*|authorization"),
                             name) ||
        secret_lines_remove(bytes_of_text(line), &kept);
    buffer_free(&kept);
    free(line);
    return is_login;
}

/* Hosts such as Gemfury, Cloudsmith and packagecloud take a token as one name of the path. A name
 * that people chose seldom changes between digits, capitals and small letters this often: once in
 * six characters, or once in four if it has no digit, as a name in camel case may. */
static bool is_token(const char *name, size_t length)
{
    size_t changes = 0;
    for (size_t index = 1; index < length; index++) {
        const int before = (unsigned char)name[index - 1];
        const int letter = (unsigned char)name[index];
        changes += isalnum(before) && isalnum(letter) &&
                   (!isdigit(before) != !isdigit(letter) || (islower(before) && isupper(letter)));
    }
    return length >= TOKEN_BYTES_MIN && changes >= TOKEN_CHANGES_MIN &&
           changes * (strcspn(name, "0123456789") < length ? 6 : 4) >= length;
}

/* Where these hosts have their token is known, whatever it looks like. */
static bool starts_token(const char *host, const char *name)
{
    char *const before = text_format("%.*s", (int)(name - host), host);
    const char *const next = name + strcspn(name, "/" URL_ENDS);
    const bool starts =
        pattern_text_matches("/(priv|token|tokens)/$", before, false) ||
        (pattern_text_matches("^dl\\.(cloudsmith\\.io|fontawesome\\.com)/$", before, false) &&
         !text_starts_with(name, "public/") && !text_starts_with(name, "basic/")) ||
        (pattern_text_matches("^[a-z-]*\\.fury\\.io/$", before, false) && next[0] == '/' &&
         next[1] != '\0' && strchr("?,|" URL_ENDS, next[1]) == NULL);
    free(before);
    return starts;
}

/* The URL keeps its host, so that no package comes from the public registry in its place. */
static void append_path(struct buffer *kept, const char *host, const char *path, size_t length)
{
    for (const char *name = path; name < path + length;) {
        const size_t size = *name == '/' ? 1 : strcspn(name, "/?,|" URL_ENDS);
        const bool is_login = *name != '/' && (is_token(name, size) || starts_token(host, name));
        buffer_printf(kept, "%.*s", is_login ? INT_MAX : (int)size, is_login ? LEFT_OUT : name);
        name += size;
    }
}

char *logins_remove_from_urls(const char *text, struct strings *hosts)
{
    struct buffer kept = {0};
    size_t before = 0;
    for (const char *host = NULL;
         (host = url_skip_login(text, "://", "/ \t\r\n\"<>", &kept)) != NULL;) {
        const size_t host_length = strcspn(host, "/?,|" URL_ENDS);
        const char *path = host + host_length;
        path += text_starts_with(path, "/t/") ? 3 + strcspn(path + 3, "/" URL_ENDS) : 0;
        const size_t path_length = strcspn(path, "?,|" URL_ENDS);
        const char *const query = path + path_length;
        buffer_append(&kept, host, host_length);
        /* A local folder's name is no login. */
        if (host_length > 0) {
            append_path(&kept, host, path, path_length);
        } else {
            buffer_append(&kept, path, path_length);
        }
        const char *const end = query + (*query == '?' ? strcspn(query, URL_ENDS) : 0);
        const struct bytes given = {text, (size_t)(end - text)};
        if (hosts != NULL &&
            !bytes_equal(given, (struct bytes){kept.data + before, kept.length - before})) {
            strings_take(hosts, text_format("%.*s", (int)host_length, host));
        }
        before = kept.length;
        text = end;
    }
    return buffer_finish(&kept);
}
