#include "runtime/sandbox/landlock.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/resolve.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

static void append_change_time(struct buffer *times, int folder, const char *path)
{
    struct stat status = {0};
    fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW);
    buffer_append(times, (const char *)&status.st_ctim, sizeof status.st_ctim);
}

/* /tmp cannot have the right as a whole while the workspace lies under it, so each socket near the
 * top of the private folder gets it. */
static void grant_sockets(struct landlock *landlock, const char *path, int levels,
                          unsigned *entries)
{
    int folder = open_exactly(landlock->tmp, path, O_DIRECTORY);
    DIR *const listing = io_open_listing(folder, ".", 0);
    io_close(&folder);
    strings_add(&landlock->folders, path);
    append_change_time(&landlock->change_times, landlock->tmp, path);
    const struct dirent *entry = NULL;
    while (listing != NULL && *entries < SOCKET_ENTRIES &&
           (entry = io_next_entry(listing)) != NULL) {
        ++*entries;
        if (entry->d_type == DT_SOCK) {
            grant(landlock->ruleset, dirfd(listing), entry->d_name, RIGHT_TO_CONNECT);
        } else if (entry->d_type == DT_DIR && levels > 0) {
            char *const child = text_format("%s/%s", path, entry->d_name);
            grant_sockets(landlock, child, levels - 1, entries);
            free(child);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
}

static void make_ruleset(struct landlock *landlock)
{
    const bool paths = landlock->guards_paths;
    const struct ruleset_attributes attributes = {
        .file_rights = paths ? RIGHT_TO_CONNECT | RIGHT_TO_MOVE : 0,
        .scopes = landlock->guards_names ? SCOPE_ABSTRACT_SOCKETS : 0,
    };
    io_close(&landlock->ruleset);
    landlock->ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0U);
    unsigned entries = 0;
    if (paths && landlock->layout->lists_tmp_sockets) {
        grant_sockets(landlock, ".", SOCKET_LEVELS, &entries);
    }
    /* Any rule about files also forbids moving them between folders, unless that is granted. */
    if (paths && !grant(landlock->ruleset, AT_FDCWD, "/", RIGHT_TO_MOVE)) {
        io_close(&landlock->ruleset);
    }
}

struct landlock landlock_prepare(const struct layout *layout, bool has_host_network, int tmp)
{
    const enum socket_guard guard = landlock_socket_guard();
    struct landlock landlock = {
        .layout = layout,
        .tmp = tmp,
        .ruleset = -1,
        .guards_paths = guard == SOCKETS_ALL_GUARDED,
        .guards_names = guard != SOCKETS_UNGUARDED && has_host_network,
    };
    if (landlock.guards_paths || landlock.guards_names) {
        make_ruleset(&landlock);
    }
    return landlock;
}

/* A kernel that guards paths also gives each change after a look its own time. */
static bool has_tmp_changed(const struct landlock *landlock)
{
    struct buffer now = {0};
    for (size_t index = 0; index < landlock->folders.count; index++) {
        append_change_time(&now, landlock->tmp, landlock->folders.items[index]);
    }
    const bool changed =
        now.length > 0 && memcmp(now.data, landlock->change_times.data, now.length) != 0;
    buffer_free(&now);
    return changed;
}

/* A read-only mount does not stop a connection, and the host's network has its abstract sockets.
 * Sockets that this sandbox makes itself are never affected. */
bool landlock_close_host_sockets(struct landlock *landlock)
{
    const struct strings *const sockets = &landlock->layout->sockets;
    if (!landlock->guards_paths && !landlock->guards_names) {
        return true;
    }
    if (landlock->ruleset < 0 || has_tmp_changed(landlock)) {
        make_ruleset(landlock);
    }
    for (size_t index = 0; landlock->guards_paths && index < sockets->count; index++) {
        grant(landlock->ruleset, AT_FDCWD, sockets->items[index], RIGHT_TO_CONNECT);
    }
    const bool applied =
        landlock->ruleset >= 0 && syscall(SYS_landlock_restrict_self, landlock->ruleset, 0U) == 0;
    io_close(&landlock->ruleset);
    return applied || sandbox_fail_to("apply", "Landlock");
}
