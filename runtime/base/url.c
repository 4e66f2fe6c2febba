#include "runtime/base/url.h"

#include "runtime/base/text.h"

#include <string.h>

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
