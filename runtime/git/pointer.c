#include "runtime/git/pointer.h"

#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

char *git_pointer_parse(const char *folder, const char *name, const char *text)
{
    const char *const prefix = strcmp(name, ".git") == 0 ? "gitdir: " : "";
    if (!text_starts_with(text, prefix)) {
        return NULL;
    }
    const char *const path = text + strlen(prefix);
    size_t length = strlen(path);
    while (length > 0 && strchr("\r\n", path[length - 1]) != NULL) {
        length--;
    }
    return length == 0      ? NULL
           : path[0] == '/' ? text_format("%.*s", (int)length, path)
                            : text_format("%s/%.*s", folder, (int)length, path);
}

char *git_pointer_resolve(const char *folder, const char *name, const char *text)
{
    char *const spelled = git_pointer_parse(folder, name, text);
    char *const real = spelled != NULL ? realpath(spelled, NULL) : NULL;
    free(spelled);
    return real;
}
