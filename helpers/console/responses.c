#include "helpers/console/responses.h"

#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_FILE "index.html"

enum { FILE_BYTES_MAX = 1024 * 1024 };

static const char *const types[][2] = {
    {".html", "text/html"},
    {".css", "text/css"},
    {".js", "text/javascript"},
    {".svg", "image/svg+xml"},
};

static struct strings names;
static struct strings contents;

bool responses_load(const char *folder)
{
    bool loaded = locked_file_list(folder, &names);
    for (size_t index = 0; loaded && index < names.count; index++) {
        char *const path = text_format("%s/%s", folder, names.items[index]);
        struct buffer text = {0};
        loaded = io_read_file(AT_FDCWD, path, 0, FILE_BYTES_MAX, &text);
        strings_take(&contents, buffer_finish(&text));
        free(path);
    }
    if (!loaded || !strings_contain(&names, FIRST_FILE)) {
        log_error("%s: cannot read the console's page: %s; install Sonbal again", folder,
                  strerror(loaded ? ENOENT : errno));
        return false;
    }
    return true;
}

/* A connection carries one request, since pipelined ones make libwebsockets 4.1 spin. */
static void append(struct buffer *response, const char *status, const char *type,
                   const char *sources, const char *body)
{
    buffer_printf(response,
                  "HTTP/1.1 %s\r\nContent-Type: %s; charset=utf-8\r\nContent-Length: %zu\r\n"
                  "Content-Security-Policy: default-src 'none'; %sbase-uri 'none'; form-action "
                  "'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
                  "trusted-types 'none'\r\n"
                  "Cross-Origin-Opener-Policy: same-origin\r\n"
                  "Cross-Origin-Resource-Policy: same-origin\r\n"
                  "Referrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n"
                  "X-Frame-Options: DENY\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n%s",
                  status, type, strlen(body), sources, body);
}

void response_append_refusal(struct buffer *response, const char *status, const char *reason)
{
    append(response, status, "text/plain", "", reason);
}

static const char *type_of(const char *name)
{
    const char *const extension = strrchr(name, '.');
    for (size_t index = 0; extension != NULL && index < COUNT_OF(types); index++) {
        if (strcmp(extension, types[index][0]) == 0) {
            return types[index][1];
        }
    }
    return NULL;
}

void response_append_file(struct buffer *response, const char *path, const char *host)
{
    const char *const name = path[0] != '/' ? "" : path[1] == '\0' ? FIRST_FILE : path + 1;
    for (size_t index = 0; type_of(name) != NULL && index < names.count; index++) {
        if (strcmp(names.items[index], name) == 0) {
            char *const sources = text_format(
                "script-src 'self'; style-src 'self'; img-src 'self'; connect-src ws://%s; ", host);
            append(response, "200 OK", type_of(name), sources, contents.items[index]);
            free(sources);
            return;
        }
    }
    response_append_refusal(response, "404 Not Found", "The console has no such page.\n");
}
