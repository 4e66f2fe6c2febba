#include "runtime/base/url.h"

#include "runtime/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { TOKEN_BYTES_MIN = 16, TOKEN_CHANGES_MIN = 4, TOKEN_OFFSET_MAX = 512 };

const char *url_skip_login(const char *text, const char *mark, const char *ends,
                           struct buffer *kept)
{
    static const char ssh[] = "ssh://";
    const char *const found = strstr(text, mark);
    if (found == NULL) {
        buffer_append_text(kept, text);
        return NULL;
    }
    const char *const login = found + strlen(mark);
    const size_t before = (size_t)(login - text);
    const char *const at = memrchr(login, '@', strcspn(login, ends));
    buffer_append(kept, text, before);
    if (at != NULL && before >= strlen(ssh) && text_starts_with(login - strlen(ssh), ssh)) {
        buffer_printf(kept, "%.*s@", (int)strcspn(login, ":@"), login);
    }
    return at != NULL ? at + 1 : login;
}

/* Hosts such as Gemfury, Cloudsmith and packagecloud take a token as one name of the path. A name
 * that people chose seldom changes between digits, capitals and small letters this often: once in
 * six characters, or once in four if it has no digit, as a name in camel case may. */
static bool is_token(const char *name, size_t length)
{
    size_t changes = 0;
    bool has_digit = false;
    for (size_t index = 1; index < length; index++) {
        const int before = (unsigned char)name[index - 1];
        const int letter = (unsigned char)name[index];
        changes += isalnum(before) && isalnum(letter) &&
                   (!isdigit(before) != !isdigit(letter) || (islower(before) && isupper(letter)));
        has_digit |= isdigit(before) || isdigit(letter);
    }
    return length >= TOKEN_BYTES_MIN && changes >= TOKEN_CHANGES_MIN &&
           changes * (has_digit ? 6 : 4) >= length;
}

/* Where these hosts have their token is known, whatever it looks like. */
static bool starts_token(const char *host, const char *name)
{
    static const char *const places[] = {"*/priv/", "*/token/", "*/tokens/", "dl.cloudsmith.io/",
                                         "dl.fontawesome.com/"};
    char *const before = text_format("%.*s", (int)(name - host), host);
    const char *const next = name + strcspn(name, "/" URL_ENDS);
    /* Gemfury's account follows its token. */
    bool starts = fnmatch("*.fury.io/", before, FNM_PATHNAME) == 0 && next[0] == '/' &&
                  strchr("?,|:" URL_ENDS, next[1]) == NULL;
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        starts |= fnmatch(places[index], before, 0) == 0;
    }
    free(before);
    return starts && !text_starts_with(name, "public/") && !text_starts_with(name, "basic/");
}

const char *url_skip_tokens(const char *host, struct buffer *kept)
{
    const size_t host_length = strcspn(host, "/?,|" URL_ENDS);
    const char *name = host + host_length;
    buffer_append(kept, host, host_length);
    /* conda's URL is whole without its token. */
    name += text_starts_with(name, "/t/") ? 3 + strcspn(name + 3, "/" URL_ENDS) : 0;
    for (const char *const end = name + strcspn(name, "?,|" URL_ENDS); name < end;) {
        const size_t size = *name == '/' ? 1 : strcspn(name, "/?,|" URL_ENDS);
        /* Neither a local folder's name nor a variable's is a login. */
        if (host_length > 0 && *name != '/' && *name != '$' &&
            (is_token(name, size) ||
             (name - host < TOKEN_OFFSET_MAX && starts_token(host, name)))) {
            buffer_append_text(kept, "login-left-out");
        } else {
            buffer_append(kept, name, size);
        }
        name += size;
    }
    return name;
}
