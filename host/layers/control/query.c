/* The asking end of the control socket. */
#include "host/base/json/value.h"
#include "host/layers/control/control.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/system/folder_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANSWER_MS = 2000, ANSWER_BYTES_MAX = 16 * 1024 * 1024, READ_BYTES = 64 * 1024 };

/* A service's commands can plant links in its folders, and root must not be led by one to another
 * user's socket. So the listener has to be the state folder's owner. */
int control_connect(const char *state, const char *name)
{
    struct stat status;
    char *const path = text_format("%s/servers/%s", state, name);
    errno = ENOENT;
    int folder = strpbrk(name, "/.") == NULL && stat(state, &status) == 0
                     ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                     : -1;
    int connection =
        folder >= 0 ? socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
    uid_t listener = 0;
    if (connection >= 0 && (!folder_socket_connect(connection, folder, CONTROL_SOCKET) ||
                            !folder_socket_peer(connection, &listener))) {
        io_close(&connection);
    } else if (connection >= 0 && listener != status.st_uid && listener != geteuid()) {
        io_close(&connection);
        errno = ECONNREFUSED;
    }
    io_close(&folder);
    free(path);
    return connection;
}

json_t *control_ask(int connection, const json_t *request)
{
    const uint64_t deadline = io_now_ms() + ANSWER_MS;
    struct buffer line = {0};
    value_append(&line, request);
    buffer_append_text(&line, "\n");
    ssize_t count = io_write_all(connection, line.data, line.length);
    buffer_cut(&line, 0);
    for (uint64_t now = io_now_ms();
         count > 0 && now < deadline && line.length < ANSWER_BYTES_MAX &&
         (line.length == 0 || line.data[line.length - 1] != '\n');
         now = io_now_ms()) {
        if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, (int)(deadline - now)) >
            0) {
            count = read(connection, buffer_reserve(&line, READ_BYTES), READ_BYTES);
            buffer_commit(&line, count > 0 ? (size_t)count : 0);
        }
    }
    json_t *const status = json_loadb(buffer_text(&line), line.length, 0, NULL);
    buffer_free(&line);
    if (!json_is_object(status)) {
        json_decref(status);
        return NULL;
    }
    return status;
}

/* A killed server leaves its socket, and `sonbal relay` makes none. */
static bool is_running(int connection)
{
    return connection >= 0 || (errno != ECONNREFUSED && !error_is_out_of_reach(errno));
}

static void query(const char *state, const char *name, json_t *servers)
{
    json_t *const request = json_pack("{s:s}", "request", "status");
    int connection = control_connect(state, name);
    if (is_running(connection)) {
        json_t *status = connection >= 0 ? control_ask(connection, request) : NULL;
        status = status != NULL ? status : json_pack("{s:s}", "problem", "it does not answer");
        json_object_del(status, "v");
        json_object_set_new(status, "state_dir", value_of_text(state));
        json_object_set_new(status, "name", value_of_text(name));
        json_array_append_new(servers, status);
    }
    io_close(&connection);
    json_decref(request);
}

bool control_query_all(const char *state, json_t *servers)
{
    char *const parent = text_format("%s/servers", state);
    struct strings names = {0};
    const int error = locked_file_list(parent, &names) ? 0 : errno;
    for (size_t index = 0; index < names.count; index++) {
        query(state, names.items[index], servers);
    }
    strings_free(&names);
    free(parent);
    errno = error;
    return error == 0;
}

/* The server pauses between its answers, so this does not spin. */
static bool await_reload(int connection)
{
    const uint64_t deadline = io_now_ms() + ANSWER_MS;
    bool is_done = false;
    bool goes_on = true;
    for (const char *name = "reload"; goes_on && io_now_ms() < deadline; name = "reloading") {
        json_t *const request = json_pack("{s:s}", "request", name);
        json_t *const answer = control_ask(connection, request);
        is_done = json_is_false(json_object_get(answer, "reloading"));
        goes_on = json_is_true(json_object_get(answer, "reloading"));
        json_decref(answer);
        json_decref(request);
    }
    return is_done;
}

size_t control_reload_all(const char *state)
{
    char *const parent = text_format("%s/servers", state);
    struct strings names = {0};
    size_t unconfirmed = 0;
    locked_file_list(parent, &names);
    for (size_t index = 0; index < names.count; index++) {
        int connection = control_connect(state, names.items[index]);
        unconfirmed += is_running(connection) && (connection < 0 || !await_reload(connection));
        io_close(&connection);
    }
    strings_free(&names);
    free(parent);
    return unconfirmed;
}
