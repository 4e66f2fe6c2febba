#include "host/layers/host_tools/git/helper.h"

#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/protocol/handover.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/git/settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORD_STAGE, WORD_GIT, WORD_FOLDER, WORD_REMOTE, WORD_URL };
enum { LINE_BYTES_MAX = 64 };
enum service { SERVICE_NONE, SERVICE_FETCH, SERVICE_PUSH };

/* One byte at a time, since what follows the line is another program's input. */
static void read_line(char line[LINE_BYTES_MAX])
{
    size_t length = 0;
    while (length < LINE_BYTES_MAX - 1 && io_read_exactly(STDIN_FILENO, &line[length], 1) &&
           line[length] != '\n') {
        length++;
    }
    line[length] = '\0';
}

static bool say(const char *text)
{
    return io_write_all(STDOUT_FILENO, text, strlen(text));
}

static enum service read_service(void)
{
    char line[LINE_BYTES_MAX];
    read_line(line);
    if (strcmp(line, "capabilities") == 0 && say("connect\n\n")) {
        read_line(line);
    }
    return strcmp(line, "connect git-upload-pack") == 0    ? SERVICE_FETCH
           : strcmp(line, "connect git-receive-pack") == 0 ? SERVICE_PUSH
                                                           : SERVICE_NONE;
}

/* The caller's URL only chooses among the pinned ones. Any other is refused, because using a pinned
 * one in its place would send the work where the caller did not mean it to go. */
static const char *choose_url(const struct git_remote *remote, enum service service,
                              const char *given)
{
    char *const bare = git_url_without_login(given);
    const size_t first = service == SERVICE_FETCH ? 0 : 1;
    const size_t end = service == SERVICE_FETCH ? 1 : remote->urls.count;
    const char *url = NULL;
    for (size_t index = first; url == NULL && index < end; index++) {
        if (strcmp(bare, remote->urls.items[index]) == 0 ||
            strcmp(bare, remote->spellings.items[index]) == 0) {
            url = remote->urls.items[index];
        }
    }
    if (url == NULL) {
        log_error("%s is allowed for %s, and not for %s; set its URL back, or have the user change "
                  "it outside and run `sonbal allow --git %s` again",
                  remote->name, remote->urls.items[first], bare, remote->name);
    }
    free(bare);
    return url;
}

int git_helper_main(char **arguments)
{
    int relay = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct git_permits permits = {0};
    char *const problem = git_permits_load(arguments[WORD_FOLDER], &permits);
    const struct git_remote *const remote = git_permits_find(&permits, arguments[WORD_REMOTE]);
    const enum service service =
        relay >= 0 && dup2(handover_input(), STDIN_FILENO) == STDIN_FILENO && remote != NULL
            ? read_service()
            : SERVICE_NONE;
    const char *url = NULL;
    int status = GIT_STATUS_FATAL;
    git_use(arguments[WORD_GIT]);
    if (service == SERVICE_NONE) {
        log_error("%s", problem != NULL ? problem
                                        : "the host's git only fetches from and pushes to a remote "
                                          "that the user has allowed; use git fetch or git push");
    } else {
        url = choose_url(remote, service, arguments[WORD_URL]);
    }
    if (url != NULL && mirror_enter(arguments[WORD_FOLDER], url) && say("\n")) {
        const struct git_push_call call = {arguments[WORD_STAGE], arguments[WORD_FOLDER],
                                           remote->name, url, relay};
        status = service == SERVICE_PUSH ? git_push_serve(&call) : git_fetch_serve();
    }
    git_permits_free(&permits);
    free(problem);
    io_close(&relay);
    return status;
}
