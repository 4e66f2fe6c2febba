#include "host/layers/host_tools/grants/mentions.h"

#include "runtime/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

enum { PATHS_MAX = 16 * 1024, CLUSTER_MAX = 16 };

#define SEPARATORS "=@,:;<\"'"

static void add(struct strings *paths, const char *text, size_t length)
{
    if (length > 0 && length < PATH_MAX) {
        strings_take(paths, text_format("%.*s", (int)length, text));
    }
}

/* Adds the text up to the next separator. A file's name may hold a separator too, so it also adds
 * the text up to the end. Returns the length of the first. */
static size_t add_part(struct strings *paths, const char *text, const char *root)
{
    const size_t skipped = text_starts_with(text, root) ? strlen(root) : 0;
    const size_t length = skipped + strcspn(text + skipped, SEPARATORS);
    add(paths, text, length);
    if (text[length] != '\0') {
        add(paths, text, strnlen(text, PATH_MAX));
    }
    return length;
}

static void add_percent_decoded(struct strings *paths, const char *text)
{
    struct buffer path = {0};
    while (path.length < PATH_MAX && strchr("?#,\"'", *text) == NULL) {
        const char letter = text_read_url_byte(&text);
        buffer_append(&path, &letter, 1);
    }
    add(paths, path.data, path.length);
    buffer_free(&path);
}

/* This also takes aws's "fileb" and pip's "git+file". */
static bool is_file_scheme(const char *scheme, size_t length)
{
    length -= length > 0 && tolower((unsigned char)scheme[length - 1]) == 'b';
    return length >= 4 && strncasecmp(scheme + length - 4, "file", 4) == 0;
}

/* Handles what follows the colon at `part[length]`, and returns where the search goes on. */
static const char *after_colon(struct strings *paths, const char *part, size_t length)
{
    const char *const rest = part + length + 1;
    const bool is_file = is_file_scheme(part, length);
    if (!text_starts_with(rest, "//")) {
        if (is_file) {
            add_percent_decoded(paths, rest);
        }
        return rest;
    }
    /* A URL without a host, such as unix:///run/x or sqlite:///x.db, is local as well. */
    const char *const host = rest + 2;
    if (!is_file && host[0] != '/') {
        return host + strcspn(host, ",\"'");
    }
    add_percent_decoded(paths, is_file ? host : host + 1);
    if (strncasecmp(host, "localhost/", strlen("localhost/")) == 0 ||
        text_starts_with(host, "127.0.0.1/")) {
        add_percent_decoded(paths, strchr(host, '/'));
    }
    return host;
}

bool mentions_find(const char *argument, const char *root, struct strings *paths)
{
    /* In -xvfPATH, any of the letters may be the one that takes a value. */
    for (size_t index = 1;
         argument[0] == '-' && index <= CLUSTER_MAX && isalnum((unsigned char)argument[index]);
         index++) {
        add_part(paths, argument + index + 1, root);
    }
    for (const char *part = argument; paths->count <= PATHS_MAX;) {
        /* The full stop in `see "x".` follows a closing quote, and is not the working folder. */
        const bool closes =
            part > argument && strchr("\"'", part[-1]) != NULL && strchr(part, part[-1]) == NULL;
        const size_t length = closes ? strcspn(part, SEPARATORS) : add_part(paths, part, root);
        if (part[length] == '\0') {
            break;
        }
        part = part[length] == ':' ? after_colon(paths, part, length) : part + length + 1;
    }
    return paths->count <= PATHS_MAX;
}
