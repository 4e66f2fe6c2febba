#include "runtime/sandbox/landlock.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/resolve.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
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

enum { SOCKET_LEVELS = 2, SOCKET_ENTRIES = 256 };

struct ruleset_attributes {
    uint64_t file_rights;
    uint64_t network_rights;
    uint64_t scopes;
};

static bool grant(int ruleset, int folder, const char *path, uint64_t rights)
{
    int place = open_exactly(folder, path, 0);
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

/* /tmp cannot have the right as a whole while the workspace lies under it, so each socket near the
 * top of the private folder gets it. */
static void grant_sockets(int ruleset, int folder, const char *name, int levels, unsigned *entries)
{
    int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *const listing = inner >= 0 ? fdopendir(inner) : NULL;
    const struct dirent *entry = NULL;
    while (listing != NULL && *entries < SOCKET_ENTRIES && (entry = readdir(listing)) != NULL) {
        const bool is_dot = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
        *entries += !is_dot;
        if (entry->d_type == DT_SOCK) {
            grant(ruleset, inner, entry->d_name, RIGHT_TO_CONNECT);
        } else if (entry->d_type == DT_DIR && !is_dot && levels > 0) {
            grant_sockets(ruleset, inner, entry->d_name, levels - 1, entries);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    } else {
        io_close(&inner);
    }
}

/* A read-only mount does not stop a connection, and the host's network has its abstract sockets.
 * Sockets that this sandbox makes itself are never affected. */
bool landlock_close_host_sockets(const struct layout *layout, bool has_host_network, int tmp)
{
    const enum socket_guard guard = landlock_socket_guard();
    const bool paths = guard == SOCKETS_ALL_GUARDED;
    const bool names = guard != SOCKETS_UNGUARDED && has_host_network;
    if (!paths && !names) {
        return true;
    }
    const struct ruleset_attributes attributes = {
        .file_rights = paths ? RIGHT_TO_CONNECT | RIGHT_TO_MOVE : 0,
        .scopes = names ? SCOPE_ABSTRACT_SOCKETS : 0,
    };
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0U);
    for (size_t index = 0; paths && index < layout->sockets.count; index++) {
        grant(ruleset, AT_FDCWD, layout->sockets.items[index], RIGHT_TO_CONNECT);
    }
    unsigned entries = 0;
    if (paths && layout->lists_tmp_sockets) {
        grant_sockets(ruleset, tmp, ".", SOCKET_LEVELS, &entries);
    }
    /* Any rule about files also forbids moving them between folders, unless that is granted. */
    const bool applied = ruleset >= 0 && (!paths || grant(ruleset, AT_FDCWD, "/", RIGHT_TO_MOVE)) &&
                         syscall(SYS_landlock_restrict_self, ruleset, 0U) == 0;
    io_close(&ruleset);
    return applied || sandbox_fail_to("apply", "Landlock");
}
