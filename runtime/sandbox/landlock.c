#include "runtime/sandbox/landlock.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/resolve.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The running kernel may know more of Landlock than the headers that this was built with. */
enum {
    LANDLOCK_WITH_SCOPES = 6,
    LANDLOCK_WITH_SOCKET_PATHS = 9,
    RIGHT_TO_MOVE = 1 << 13,
    RIGHT_TO_CONNECT = 1 << 16,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
};

struct ruleset_attributes {
    uint64_t file_rights;
    uint64_t network_rights;
    uint64_t scopes;
};

static bool grant(int ruleset, const char *path, uint64_t rights)
{
    int place = open_exactly(AT_FDCWD, path, 0);
    const struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = place};
    const bool granted = place >= 0 && syscall(SYS_landlock_add_rule, ruleset,
                                               LANDLOCK_RULE_PATH_BENEATH, &rule, 0U) == 0;
    io_close(&place);
    return granted;
}

enum socket_guard landlock_socket_guard(void)
{
    const long version =
        syscall(SYS_landlock_create_ruleset, NULL, (size_t)0, LANDLOCK_CREATE_RULESET_VERSION);
    return version >= LANDLOCK_WITH_SOCKET_PATHS ? SOCKETS_ALL_GUARDED
           : version >= LANDLOCK_WITH_SCOPES     ? SOCKETS_ABSTRACT_GUARDED
                                                 : SOCKETS_UNGUARDED;
}

static void make_ruleset(struct landlock *landlock)
{
    const bool paths = landlock->guards_paths;
    const struct ruleset_attributes attributes = {
        .file_rights = paths ? RIGHT_TO_CONNECT | RIGHT_TO_MOVE : 0,
        .scopes = landlock->guards_names ? SCOPE_ABSTRACT_SOCKETS : 0,
    };
    landlock->ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0U);
    /* Any rule about files also forbids moving them between folders, unless that is granted. */
    if (paths && !grant(landlock->ruleset, "/", RIGHT_TO_MOVE)) {
        io_close(&landlock->ruleset);
    }
}

struct landlock landlock_prepare(const struct layout *layout, bool has_host_network)
{
    const enum socket_guard guard = landlock_socket_guard();
    struct landlock landlock = {
        .layout = layout,
        .ruleset = -1,
        .guards_paths = guard == SOCKETS_ALL_GUARDED,
        .guards_names = guard != SOCKETS_UNGUARDED && has_host_network,
    };
    if (landlock.guards_paths || landlock.guards_names) {
        make_ruleset(&landlock);
    }
    return landlock;
}

/* A read-only mount does not stop a connection, and the host's network has its abstract sockets.
 * Sockets that this command makes itself are never affected, and broker.h opens other commands'. */
bool landlock_close_host_sockets(struct landlock *landlock)
{
    const struct strings *const sockets = &landlock->layout->sockets;
    if (!landlock->guards_paths && !landlock->guards_names) {
        return true;
    }
    if (landlock->ruleset < 0) {
        make_ruleset(landlock);
    }
    for (size_t index = 0; landlock->guards_paths && index < sockets->count; index++) {
        grant(landlock->ruleset, sockets->items[index], RIGHT_TO_CONNECT);
    }
    const bool applied =
        landlock->ruleset >= 0 && syscall(SYS_landlock_restrict_self, landlock->ruleset, 0U) == 0;
    io_close(&landlock->ruleset);
    return applied || sandbox_fail_to("apply", "Landlock");
}
