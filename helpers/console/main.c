/* The program that `sonbal console` becomes, so that the server does not link libwebsockets. */
#include "helpers/console/commands.h"
#include "helpers/console/responses.h"
#include "helpers/console/web.h"
#include "host/base/config/folders.h"
#include "runtime/base/log.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORD_SONBAL = 1, WORD_PAGE, WORD_PORT, WORD_COUNT };
enum { NAME_DIGITS = 12, HTTP_PORT = 80 };

/* It holds nothing that must be saved. An undo that it started goes on in a session of its own. */
static void leave(int signal)
{
    (void)signal;
    _exit(EXIT_SUCCESS);
}

int main(int count, char **arguments)
{
    static struct site site;
    if (count != WORD_COUNT) {
        log_error("this program is a part of Sonbal; run `sonbal console`");
        return EXIT_FAILURE;
    }
    json_set_alloc_funcs(memory_allocate, free);
    json_object_seed(0);
    commands_use(arguments[WORD_SONBAL]);
    if (!folders_open(NULL, NULL) || !responses_load(arguments[WORD_PAGE])) {
        return EXIT_FAILURE;
    }
    if (!system_hide_process()) {
        log_error("cannot keep the token from this user's other processes: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    if (!listeners_open(&site.listeners, (uint16_t)strtoul(arguments[WORD_PORT], NULL, 10))) {
        log_error("cannot listen on port %s of loopback: %s; choose another with --port",
                  arguments[WORD_PORT], strerror(errno));
        return EXIT_FAILURE;
    }
    /* A page that once had this port can have left a service worker behind, under its own name. */
    struct buffer host = {0};
    buffer_printf(&host, "sonbal-%.*s.localhost", NAME_DIGITS, secret_make("").text);
    if (site.listeners.port != HTTP_PORT) {
        buffer_printf(&host, ":%u", (unsigned)site.listeners.port);
    }
    site.host = buffer_finish(&host);
    site.token = secret_make("");
    if (!web_open(&site)) {
        return EXIT_FAILURE;
    }
    signal(SIGINT, leave);
    signal(SIGTERM, leave);
    signal(SIGCHLD, SIG_DFL);
    if (printf("http://%s/#%s\n", site.host, site.token.text) < 0 || fflush(stdout) != 0) {
        log_error("cannot print the console's address: %s; check where the output goes",
                  strerror(errno));
        return EXIT_FAILURE;
    }
    log_info("open that address in a browser, and keep it to yourself; Ctrl-C ends the console");
    web_serve();
    return EXIT_FAILURE;
}
