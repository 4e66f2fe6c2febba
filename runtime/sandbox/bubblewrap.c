#include "runtime/sandbox/bubblewrap.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/launch_request.h"
#include "runtime/sandbox/launcher.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/scratch.h"
#include "runtime/supervise/tree.h"
#include "runtime/system/spawn.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_MS = 100, EXIT_MS = 200, COMPLAINT_BYTES = 400 };

static const char namespace_cure[] =
    "allow user namespaces: sysctl user.max_user_namespaces must be above 0, and "
    "kernel.unprivileged_userns_clone, if it exists, 1. On Ubuntu, give bubblewrap the AppArmor "
    "profile in docs/sandbox.md. In a container, use --security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined";

static const char *const namespace_symptoms[] = {"namespace", "uid map", "Operation not permitted",
                                                 "slave"};

char *bubblewrap_find(const char *named)
{
    return named[0] != '\0' ? memory_copy_text(named) : path_search(SYSTEM_PATH, "bwrap");
}

/* It runs this executable from descriptor 4. The link gives that its name. */
static bool spawn_in_place(const char *program, int errors, int socket, pid_t *pid)
{
    static const char name[] = SCRATCH "/" KEEPER_NAME;
    static const char *const words[] = {"bwrap",
                                        "--unshare-user",
                                        "--unshare-net",
                                        "--cap-drop",
                                        "ALL",
                                        "--die-with-parent",
                                        "--chdir",
                                        "/",
                                        "--dev-bind",
                                        "/",
                                        "/",
                                        "--tmpfs",
                                        SCRATCH,
                                        "--symlink",
                                        "/proc/self/fd/4",
                                        name,
                                        "--setenv",
                                        "PATH",
                                        SCRATCH,
                                        "--",
                                        KEEPER_NAME,
                                        "namespaces",
                                        NULL};
    char *const no_variables[] = {NULL};
    int image = system_open_executable();
    const struct spawn_spec spec = {
        .path = program,
        .arguments = (char *const *)words,
        .environment = no_variables,
        .descriptors = {STDIN_FILENO, STDOUT_FILENO, errors, [KEEPER_SOCKET] = socket, image},
        .descriptor_count = KEEPER_SOCKET + 2,
    };
    const bool started = image >= 0 && spawn(&spec, pid) == SPAWN_STARTED;
    io_close(&image);
    return started;
}

bool bubblewrap_start(const char *named, struct bubblewrap *bubblewrap)
{
    char *const program = bubblewrap_find(named);
    int sockets[2] = {-1, -1};
    int errors[2] = {-1, -1};
    bool started = false;
    if (program == NULL || access(program, F_OK) != 0) {
        sandbox_fail("bubblewrap is missing (%s: %s); install the package bubblewrap, or give its "
                     "path as \"bubblewrap\" in the global sandbox.json",
                     program != NULL ? program : "bwrap in " SYSTEM_PATH, strerror(errno));
    } else {
        started = (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                   pipe2(errors, O_CLOEXEC | O_NONBLOCK) == 0 &&
                   spawn_in_place(program, errors[1], sockets[1], &bubblewrap->pid)) ||
                  sandbox_fail_to("run bubblewrap, at", program);
    }
    io_close(&sockets[1]);
    io_close(&errors[1]);
    bubblewrap->socket = sockets[0];
    bubblewrap->errors = errors[0];
    free(program);
    return started;
}

int launcher_send_namespaces(void)
{
    static const char *const paths[NAMESPACE_COUNT] = {
        [NAMESPACE_USER] = "/proc/self/ns/user",
        [NAMESPACE_MOUNT] = "/proc/self/ns/mnt",
        [NAMESPACE_NETWORK] = "/proc/self/ns/net",
    };
    struct descriptors namespaces = {.count = NAMESPACE_COUNT};
    for (size_t index = 0; index < NAMESPACE_COUNT; index++) {
        namespaces.items[index] = open(paths[index], O_RDONLY | O_CLOEXEC);
    }
    return wire_send(KEEPER_SOCKET, bytes_of_text("."), &namespaces) > 0 ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
}

static bool explain(int errors, int status)
{
    char complaint[COMPLAINT_BYTES] = "";
    ssize_t length = read(errors, complaint, sizeof complaint - 1);
    while (length > 0 && complaint[length - 1] == '\n') {
        complaint[--length] = '\0';
    }
    if (length <= 0) {
        return sandbox_fail("bwrap: it ended at once, with %s %d; try again, and check bubblewrap "
                            "with sonbal doctor",
                            WIFEXITED(status) ? "status" : "signal",
                            WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    }
    const char *cure = strstr(complaint, "Unknown option") != NULL
                           ? "install your system's current bubblewrap package"
                           : "try again, and check bubblewrap with sonbal doctor";
    for (size_t index = 0; index < COUNT_OF(namespace_symptoms); index++) {
        cure = strstr(complaint, namespace_symptoms[index]) != NULL ? namespace_cure : cure;
    }
    return sandbox_fail("%s; %s", complaint, cure);
}

bool bubblewrap_finish(struct bubblewrap *bubblewrap, struct descriptors *namespaces)
{
    struct tree tree = {.main = bubblewrap->pid};
    struct pollfd entries[] = {{bubblewrap->socket, POLLIN, 0}, {KEEPER_SOCKET, POLLIN, 0}};
    /* bubblewrap can fail and leave a child that holds the socket and waits for ever. */
    while (poll(entries, COUNT_OF(entries), LOOK_MS) <= 0 && !tree.main_ended) {
        tree_reap(&tree);
    }
    char mark = 0;
    const bool made = entries[0].revents != 0 &&
                      wire_receive(bubblewrap->socket, &mark, 1, namespaces) == 1 &&
                      namespaces->count == NAMESPACE_COUNT;
    if (!made) {
        const uint64_t limit = io_now_ms() + EXIT_MS;
        for (tree_reap(&tree); !tree.empty && io_now_ms() < limit; tree_reap(&tree)) {
            tree_wait(-1, limit);
        }
        tree_kill(&tree, UINT64_MAX);
        explain(bubblewrap->errors, tree.main_status);
    }
    tree_finish(&tree);
    io_close(&bubblewrap->socket);
    io_close(&bubblewrap->errors);
    return made;
}
