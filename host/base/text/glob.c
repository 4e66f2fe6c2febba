#include "host/base/text/glob.h"

#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* The length of the escape, bracket expression or single byte at `text`; 0 for an unclosed "[". */
static size_t item_length(const char *text)
{
    if (text[0] != '[') {
        return text[0] == '\\' && text[1] != '\0' ? 2 : 1;
    }
    const char *const closing = text[1] != '\0' ? strchr(text + 2, ']') : NULL;
    return closing != NULL ? (size_t)(closing - text) + 1 : 0;
}

/* Expands the first pair of braces that closes. Each call removes a pair, which bounds the depth.
 */
// NOLINTNEXTLINE(misc-no-recursion)
const char *glob_expand(const char *glob, struct strings *alternatives)
{
    const char *opening = NULL;
    const char *at = glob;
    for (; *at != '\0' && (*at != '}' || opening == NULL); at += item_length(at)) {
        if (item_length(at) == 0) {
            return "has a [ that is never closed; close it, or write \\[";
        }
        opening = *at == '{' ? at : opening;
    }
    if (opening == NULL) {
        strings_add(alternatives, glob);
        return alternatives->count > GLOB_ALTERNATIVES_MAX
                   ? "has too many choices in braces; use fewer"
                   : NULL;
    }
    if (*at == '\0') {
        return "has a { that is never closed; close it, or write \\{";
    }
    const char *problem = NULL;
    for (const char *choice = opening + 1; problem == NULL && choice <= at;) {
        const int length = (int)strcspn(choice, ",}");
        char *const chosen =
            text_format("%.*s%.*s%s", (int)(opening - glob), glob, length, choice, at + 1);
        problem = glob_expand(chosen, alternatives);
        free(chosen);
        choice += length + 1;
    }
    return problem;
}

static const char *next_name(const char *path)
{
    const size_t length = strcspn(path, "/");
    return path + length + (path[length] == '/');
}

static bool first_names_fit(const char *glob, const char *path)
{
    char *const pattern = text_format("%.*s", (int)strcspn(glob, "/"), glob);
    char *const name = text_format("%.*s", (int)strcspn(path, "/"), path);
    const bool fits = fnmatch(pattern, name, 0) == 0;
    free(pattern);
    free(name);
    return fits;
}

static bool starts_with_any_depth(const char *glob)
{
    return strcmp(glob, "**") == 0 || text_starts_with(glob, "**/");
}

bool glob_fits(const char *alternative, const char *path)
{
    if (strchr(alternative, '/') == NULL) {
        return fnmatch(alternative, path_last_name(path), 0) == 0;
    }
    const char *glob = alternative + (text_starts_with(alternative, "./") ? 2 : 0);
    glob += glob[0] == '/';
    /* After a mismatch, only the latest `**` needs to take one more name. */
    const char *glob_to_retry = NULL;
    const char *path_to_retry = NULL;
    while (*path != '\0') {
        if (starts_with_any_depth(glob)) {
            glob = glob_to_retry = next_name(glob);
            path_to_retry = path;
        } else if (first_names_fit(glob, path)) {
            glob = next_name(glob);
            path = next_name(path);
        } else if (glob_to_retry != NULL) {
            glob = glob_to_retry;
            path = path_to_retry = next_name(path_to_retry);
        } else {
            return false;
        }
    }
    return *glob == '\0';
}
