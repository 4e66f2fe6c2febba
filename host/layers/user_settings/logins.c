#include "host/layers/user_settings/logins.h"

#include "host/base/text/pattern.h"
#include "runtime/base/text.h"
#include "runtime/base/url.h"
#include "runtime/files/secret_lines.h"

#include <stdlib.h>
#include <string.h>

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

char *logins_remove_from_urls(const char *text, struct strings *hosts)
{
    struct buffer kept = {0};
    size_t before = 0;
    for (const char *host = NULL;
         (host = url_skip_login(text, "://", "/ \t\r\n\"<>", &kept)) != NULL;) {
        const size_t host_length = strcspn(host, "/?,|" URL_ENDS);
        const char *const query = url_skip_tokens(host, &kept);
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
