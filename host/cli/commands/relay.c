#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/cli/arguments/project.h"
#include "host/core/server/core.h"
#include "host/layers/events/events.h"
#include "host/layers/host_tools/grants/shim_folder.h"
#include "host/layers/host_tools/protocol/socket.h"
#include "host/layers/host_tools/relay/relay.h"
#include "host/layers/project/registry.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uv_async_t stop;

static void on_signal(int signal)
{
    (void)signal;
    uv_async_send(&stop);
}

static void on_stop(uv_async_t *handle)
{
    uv_stop(handle->loop);
}

/* Replaces a socket that a killed relay left behind, and nothing else. */
static int listen_at(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode)) {
        int other = relay_socket_connect(path);
        if (other < 0 && errno == ECONNREFUSED) {
            unlink(path);
        }
        io_close(&other);
    }
    const int listener = relay_socket_listen(path);
    if (listener < 0) {
        log_error(
            "%s: cannot listen there: %s; name an unused path of under 104 bytes, in a folder "
            "that is yours",
            path, strerror(errno));
    }
    return listener;
}

/* Each call asks for the hidden files anew, so a change needs no action. */
static void on_policy_change(struct sandbox_watcher *watcher, const struct sandbox_status *status)
{
    (void)watcher;
    (void)status;
}

/* The policy's deny rules say which files a call may not name without asking. */
static bool follow_policy(const char *root)
{
    static struct sandbox_watcher watcher = {on_policy_change};
    const struct sandbox_status status = sandbox_inspect(root);
    if (status.policy == NULL) {
        log_error("%s", status.problem);
        return false;
    }
    sandbox_watch(root, &watcher);
    return true;
}

static int serve_box(struct workspace *workspace, const char *path)
{
    const char *const root = workspace->root.path;
    if (!follow_policy(root)) {
        return EXIT_FAILURE;
    }
    struct relay *const relay = relay_obtain(&workspace->root);
    uv_async_init(uv_default_loop(), &stop, on_stop);
    signals_catch(on_signal);
    const bool opened = shim_folder_open(relay->shim_folder, root, events_agent());
    if (!opened) {
        log_error("%s: cannot use the state folder: %s; name another with --state-dir",
                  folders()->state, strerror(errno));
    }
    const int listener = opened && registry_join(root) ? listen_at(path) : -1;
    if (listener < 0) {

        return EXIT_FAILURE;
    }
    relay->for_box = true;
    relay_listen(relay, listener);
    log_info("serving the grants of %s on %s; forward it with ssh -R BOX_PATH:%s, and set "
             "SONBAL_RELAY=BOX_PATH there",
             root, path, path);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    unlink(path);
    return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    const char *const socket = invocation_value(invocation, "socket");
    const char *const agent = invocation_value(invocation, "agent");
    if (socket == NULL) {
        return invocation_reject(invocation, "relay needs --socket PATH");
    }
    events_set_agent(agent != NULL ? agent : "relay");
    char *const path = folders_resolve(socket);
    char *const root = project_locate(invocation, PROJECT_HERE_OR_ABOVE);
    struct workspace *const workspace = root != NULL ? project_open_workspace(root) : NULL;
    const int status = workspace != NULL ? serve_box(workspace, path) : EXIT_FAILURE;
    core_close();
    free(root);
    free(path);
    return status;
}

const struct command command_relay = {
    .name = "relay",
    .summary = "serve a project's host tools to a box on another machine",
    .details = "Forward the socket with ssh -R. On the box, link each tool's name to sonbal, and\n"
               "name the forwarded socket in SONBAL_RELAY.",
    .options = {(const struct command_option[]){
        {"socket", "PATH", "the Unix socket to listen on", false},
        PROJECT_OPTION_CWD,
        {"agent", "NAME", "the box's name in status, approvals and the log", false},
        {0},
    }},
    .run = run,
};
