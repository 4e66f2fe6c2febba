#include "host/layers/user_settings/logins.h"

#include "host/base/text/pattern.h"
#include "runtime/base/text.h"
#include "runtime/files/secret_lines.h"

#include <stdlib.h>
#include <string.h>

#define URL_ENDS " \t\r\n\"'<>"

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

/* The length of "user:password@" at the start of an authority. ssh needs its user, such as git@,
 * and that is no secret. */
static size_t login_length(const char *authority, bool is_ssh)
{
    size_t length = strcspn(authority, "/ \t\r\n\"<>");
    while (length > 0 && authority[length - 1] != '@') {
        length--;
    }
    return is_ssh && memchr(authority, ':', length) == NULL ? 0 : length;
}

char *logins_remove_from_urls(const char *text, struct strings *hosts)
{
    struct buffer kept = {0};
    for (const char *mark = NULL; (mark = strstr(text, "://")) != NULL;) {
        const char *const authority = mark + strlen("://");
        const bool is_ssh = mark - text >= 3 && text_starts_with(mark - 3, "ssh");
        const char *const host = authority + login_length(authority, is_ssh);
        const size_t host_length = strcspn(host, "/?,|" URL_ENDS);
        const char *path = host + host_length;
        path += text_starts_with(path, "/t/") ? 3 + strcspn(path + 3, "/" URL_ENDS) : 0;
        const size_t path_length = strcspn(path, "?,|" URL_ENDS);
        const char *const query = path + path_length;
        buffer_printf(&kept, "%.*s%.*s%.*s", (int)(authority - text), text, (int)host_length, host,
                      (int)path_length, path);
        text = query + (*query == '?' ? strcspn(query, URL_ENDS) : 0);
        if (hosts != NULL && (size_t)(text - authority) != host_length + path_length) {
            strings_take(hosts, text_format("%.*s", (int)host_length, host));
        }
    }
    buffer_append_text(&kept, text);
    return buffer_finish(&kept);
}
