#include "host/layers/host_tools/shim/shim.h"

#include "host/layers/host_tools/gh/helper.h"
#include "host/layers/host_tools/git/helper.h"
#include "host/layers/host_tools/protocol/handover.h"
#include "host/layers/host_tools/protocol/places.h"
#include "host/layers/host_tools/protocol/socket.h"
#include "host/layers/host_tools/shim/gh_requests.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/execution/input_source.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STATUS_LOST = 125, PENDING = -1, SPLICE_BYTES_MIN = 16 * 1024 };
enum { WATCH_RELAY, WATCH_GH_REQUESTS, WATCH_INPUT, WATCH_COUNT };

struct conversation {
    int relay;
    struct gh_requests gh_requests;
    struct buffer *output;
    bool heard;
    struct input_source input;
    bool input_wanted;
};

const char *shim_socket_path(void)
{
    const char *const named = getenv(RELAY_VARIABLE);
    return named != NULL && named[0] != '\0'  ? named
           : access(INSIDE_SOCKET, F_OK) == 0 ? INSIDE_SOCKET
                                              : NULL;
}

/* A box's copy of the project: the folder that the variable names, or else the nearest one that
 * has .sonbal or .git, or else the working folder. The caller frees it. */
static char *find_box_root(const char *cwd)
{
    const char *const named = getenv(RELAY_ROOT_VARIABLE);
    if (named != NULL && named[0] != '\0') {
        char *const real = realpath(named, NULL);
        return real != NULL ? real : memory_copy_text(named);
    }
    char *const folder = memory_copy_text(cwd);
    for (char *slash = NULL; (slash = strrchr(folder, '/')) != NULL; *slash = '\0') {
        if (path_has_entry(folder, ".sonbal") || path_has_entry(folder, ".git")) {
            return folder;
        }
    }
    free(folder);
    return memory_copy_text(cwd);
}

static bool finish_request(int relay, bool has_input)
{
    struct buffer text = {0};
    size_t count = 0;
    for (; environ[count] != NULL; count++) {
        buffer_append(&text, environ[count], strlen(environ[count]) + 1);
    }
    errno = E2BIG;
    const bool sent = text.length <= VARIABLES_BYTES_MAX && count <= VARIABLES_MAX &&
                      frame_send(relay, FRAME_VARIABLES, buffer_bytes(&text)) &&
                      frame_send(relay, FRAME_BEGIN, (struct bytes){&(char){has_input ? 1 : 0}, 1});
    buffer_free(&text);
    return sent;
}

static int open_with(enum frame_kind kind, const char *const *words, bool has_input)
{
    const char *const path = shim_socket_path();
    struct strings all = {0};
    strings_add(&all, FRAME_VERSION);
    strings_add_all(&all, words);
    int relay = path != NULL ? relay_socket_connect(path) : -1;
    const bool sent = relay >= 0 && frame_send_words(relay, kind, (const char *const *)all.items) &&
                      (kind != FRAME_CALL || finish_request(relay, has_input));
    /* A relay that has hung up already may have said why. */
    if (!sent && errno != EPIPE && errno != ECONNRESET) {
        io_close(&relay);
    }
    strings_free(&all);
    return relay;
}

static int report_off(int error)
{
    const char *const path = shim_socket_path();
    if (error == E2BIG && path != NULL) {
        log_error("the arguments are over 256 KiB or 4096 words, or the environment is over 2 MiB "
                  "or 32768 variables, so nothing ran; use a file");
    } else if (error == ECONNREFUSED && path != NULL && strcmp(path, INSIDE_SOCKET) != 0) {
        log_error(
            "the relay is off (%s is left from an earlier connection), so nothing ran; remove "
            "it, and connect again with ssh -R",
            path);
    } else {
        log_error("the relay is off (%s: %s), so nothing ran; on the host, start `sonbal relay "
                  "--socket PATH`, forward it with ssh -R, and name it here in " RELAY_VARIABLE,
                  path != NULL ? path : RELAY_VARIABLE, path != NULL ? strerror(error) : "not set");
    }
    return STATUS_REFUSED;
}

static int begin_gh_requests(struct gh_requests *gh_requests, struct bytes payload)
{
    struct strings words = {0};
    gh_requests->cwd = gh_requests->cwd == NULL ? getcwd(NULL, 0) : gh_requests->cwd;
    if (gh_requests->root == NULL && gh_requests->cwd != NULL && frame_words(payload, &words) &&
        words.count == 2) {
        gh_requests->sandboxed = words.items[1][0] != '\0';
        gh_requests->root = gh_requests->sandboxed ? memory_copy_text(words.items[1])
                                                   : find_box_root(gh_requests->cwd);
        gh_requests->socket =
            open_with(FRAME_GH_REQUESTS, (const char *[]){words.items[0], NULL}, false);
    }
    strings_free(&words);
    return gh_requests->socket >= 0 ? PENDING : report_off(errno);
}

/* Whoever shares the descriptor may have made it non-blocking, as Node.js does. */
static bool write_patiently(int descriptor, struct bytes data)
{
    while (data.length > 0) {
        const ssize_t count = write(descriptor, data.data, data.length);
        if (count >= 0) {
            data = (struct bytes){data.data + count, data.length - (size_t)count};
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

/* A reader that has gone ends us as it would the real program, and that ends the call. */
static int pass_on(int descriptor, struct bytes data)
{
    if (write_patiently(descriptor, data) || (descriptor == STDERR_FILENO && errno != EPIPE)) {
        return PENDING;
    }
    if (errno == EPIPE) {
        signal(SIGPIPE, SIG_DFL);
        raise(SIGPIPE);
    }
    log_error("cannot write the output: %s; check where it goes", strerror(errno));
    return STATUS_LOST;
}

/* Most of a long piece of output goes straight to a pipe, and `payload` gets only the rest. */
static bool receive(const struct conversation *talk, enum frame_kind *kind, struct buffer *payload)
{
    size_t length = 0;
    if (!frame_receive_head(talk->relay, kind, &length)) {
        return false;
    }
    if (*kind == FRAME_OUTPUT && talk->output == NULL && length >= SPLICE_BYTES_MIN) {
        length -= system_splice_to_pipe(talk->relay, STDOUT_FILENO, length);
    }
    return frame_receive_payload(talk->relay, length, payload);
}

static int take_frame(struct conversation *talk, struct buffer *payload)
{
    enum frame_kind kind = FRAME_TAKEN;
    if (!receive(talk, &kind, payload)) {
        if (!talk->heard) {
            return report_off(ECONNRESET);
        }
        log_error("the relay went away, and the call was ended; check what it had done");
        return STATUS_LOST;
    }
    talk->heard = true;
    if (kind == FRAME_OUTPUT && talk->output != NULL) {
        buffer_append(talk->output, payload->data, payload->length);
    } else if (kind == FRAME_OUTPUT || kind == FRAME_ERROR) {
        return pass_on(kind == FRAME_OUTPUT ? STDOUT_FILENO : STDERR_FILENO, buffer_bytes(payload));
    } else if (kind == FRAME_CONSUMED) {
        input_source_consume(&talk->input, frame_count(buffer_bytes(payload)));
        talk->input_wanted = true;
    } else if (kind == FRAME_TICKET) {
        return begin_gh_requests(&talk->gh_requests, buffer_bytes(payload));
    }
    return kind == FRAME_EXIT ? (unsigned char)buffer_text(payload)[0] : PENDING;
}

/* After a failure the end is not sent, so the tool is ended before it can act on a part. */
static int send_input(struct conversation *talk, struct buffer *piece)
{
    if (!input_source_offer(&talk->input, piece)) {
        log_error("cannot read the input: %s; the call was ended, so check what it had done",
                  strerror(errno));
        return STATUS_LOST;
    }
    /* A relay that has hung up may have sent the status first. */
    if ((piece->length > 0 || talk->input.ended) &&
        !frame_send(talk->relay, FRAME_INPUT, buffer_bytes(piece))) {
        talk->input.ended = true;
        shutdown(talk->relay, SHUT_WR);
    }
    return PENDING;
}

static int take_turn(struct conversation *talk, struct buffer *payload)
{
    const bool sending = talk->input_wanted && input_source_has_room(&talk->input);
    struct pollfd watched[WATCH_COUNT] = {
        [WATCH_RELAY] = {talk->relay, POLLIN, 0},
        [WATCH_GH_REQUESTS] = {talk->gh_requests.socket, POLLIN, 0},
        [WATCH_INPUT] = {sending ? STDIN_FILENO : -1, POLLIN, 0},
    };
    if (!sending && talk->gh_requests.socket < 0) {
        return take_frame(talk, payload);
    }
    poll(watched, WATCH_COUNT, -1);
    const int status = watched[WATCH_INPUT].revents != 0 ? send_input(talk, payload) : PENDING;
    if (status == PENDING && watched[WATCH_RELAY].revents != 0) {
        return take_frame(talk, payload);
    }
    if (watched[WATCH_GH_REQUESTS].revents != 0 && !gh_requests_do_next(&talk->gh_requests)) {
        io_close(&talk->gh_requests.socket);
    }
    return status;
}

int shim_converse(enum frame_kind kind, const char *const *words, struct buffer *output)
{
    signal(SIGPIPE, SIG_IGN);
    struct conversation talk = {
        .gh_requests.socket = -1, .output = output, .input = input_source_open()};
    /* To leave unread input in place, each piece waits until the relay has seen the last one read.
     * That would delay each turn of git's protocol, whose pipe has no other reader. */
    if (kind == FRAME_CALL && strcmp(words[0], GIT_REMOTE_SHIM) == 0 && !talk.input.ended) {
        talk.input.kind = INPUT_STREAM;
    }
    talk.relay = open_with(kind, words, talk.input.kind != INPUT_NONE);
    struct buffer payload = {0};
    int status = talk.relay >= 0 ? PENDING : report_off(errno);
    while (status == PENDING) {
        status = take_turn(&talk, &payload);
    }
    buffer_free(&payload);
    io_close(&talk.relay);
    io_close(&talk.gh_requests.socket);
    free(talk.gh_requests.root);
    free(talk.gh_requests.cwd);
    return status;
}

static int call(const char *name, char **arguments)
{
    char *const cwd = getcwd(NULL, 0);
    if (cwd == NULL) {
        log_error("the working folder is gone, so %s did not run; change to another", name);
        return STATUS_REFUSED;
    }
    char *const root = find_box_root(cwd);
    const char *const folder = path_beneath(root, cwd);
    struct strings words = {0};
    strings_add_all(&words, (const char *[]){name, cwd, folder != NULL ? folder : "", NULL});
    strings_add_all(&words, (const char *const *)arguments);
    if (strcmp(name, "gh") == 0) {
        gh_report_remotes();
    }
    const int status = shim_converse(FRAME_CALL, (const char *const *)words.items, NULL);
    strings_free(&words);
    free(root);
    free(cwd);
    return status;
}

/* A helper's arguments are a private folder, its program's path, and at least `more`. */
static const struct helper {
    const char *flag;
    size_t more;
    int (*run)(char **arguments);
} helpers[] = {
    {GH_HELPER_FLAG, 0, gh_helper_main},
    {GIT_HELPER_FLAG, 3, git_helper_main},
    {GIT_SIGNER_FLAG, 2, git_signer_main},
};

static const struct helper *find_helper(char **arguments)
{
    size_t count = 0;
    while (arguments[count] != NULL) {
        count++;
    }
    for (size_t index = 0; count >= 4 && index < COUNT_OF(helpers); index++) {
        if (count - 4 >= helpers[index].more && strcmp(arguments[1], helpers[index].flag) == 0) {
            return &helpers[index];
        }
    }
    return NULL;
}

static int help(const struct helper *helper, char **arguments)
{
    if (!handover_take()) {
        log_error("cannot connect %s to its caller, so nothing ran: %s; try again", arguments[1],
                  strerror(errno));
        return STATUS_REFUSED;
    }
    return helper->run(arguments);
}

int shim_dispatch(char **arguments)
{
    const char *const name = path_last_name(arguments[0]);
    const bool by_own_name = text_starts_with(name, "sonbal");
    const struct helper *const helper = find_helper(arguments);
    if ((by_own_name || strcmp(name, "exe") == 0) && helper != NULL) {
        return help(helper, arguments + 2);
    }
    if (strcmp(name, "git") == 0 && getenv(GH_STAGE_VARIABLE) != NULL) {
        return gh_git_main(arguments + 1);
    }
    if (strcmp(name, GIT_SIGN_SHIM) == 0) {
        return shim_sign_for_git(arguments);
    }
    return by_own_name ? -1 : call(name, arguments + 1);
}
