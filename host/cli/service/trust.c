#include "host/cli/service/trust.h"

#include "runtime/base/buffer.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/walk.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum role {
    ROLE_TARGET,
    /* Only one existing entry of it matters, and the sticky bit protects that. */
    ROLE_ON_THE_WAY,
};

static bool report_error(const char *path)
{
    log_error("%s: cannot tell who may change it: %s; let the service's user read it, or remove it",
              path, strerror(errno));
    return false;
}

static bool is_member(gid_t group)
{
    const int count = getgroups(0, NULL);
    gid_t *const groups = memory_zeroed(((size_t)count + 1) * sizeof *groups);
    bool member = group == getegid();
    for (int index = getgroups(count, groups) - 1; index >= 0; index--) {
        member = member || groups[index] == group;
    }
    free(groups);
    return member;
}

/* The mode counts even on a read-only mount, which other processes of the user may not share.
 * access() adds what an access list grants. */
static bool is_writable(const char *path, const struct stat *status)
{
    return (status->st_mode & S_IWOTH) != 0 ||
           ((status->st_mode & S_IWGRP) != 0 && is_member(status->st_gid)) ||
           access(path, W_OK) == 0;
}

static bool trust_entry(const char *path, enum role role)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        return report_error(path);
    }
    if (status.st_uid == geteuid()) {
        log_error("%s: the service's user owns this, so a command could change what the service "
                  "loads; run `chown -h root %s`",
                  path, path);
        return false;
    }
    const bool sticky = role == ROLE_ON_THE_WAY && (status.st_mode & S_ISVTX) != 0;
    if (!sticky && !S_ISLNK(status.st_mode) && is_writable(path, &status)) {
        log_error("%s: the service's user can write this, so a command could change what the "
                  "service loads; run `chmod go-w %s`",
                  path, path);
        return false;
    }
    return true;
}

bool trust_path(const char *path)
{
    struct path_walk walk = path_walk_begin(path);
    bool trusted = trust_entry("/", ROLE_ON_THE_WAY);
    while (trusted && path_walk_next(&walk)) {
        trusted = trust_entry(walk.entry, ROLE_ON_THE_WAY);
    }
    if (trusted && walk.error != 0) {
        errno = walk.error;
        trusted = report_error(walk.entry);
    }
    trusted = trusted && trust_entry(walk.folder[0] != '\0' ? walk.folder : "/", ROLE_TARGET);
    path_walk_free(&walk);
    return trusted;
}

bool trust_folder(const char *path, const char *suffix)
{
    if (!trust_path(path)) {
        return false;
    }
    DIR *const folder = opendir(path);
    if (folder == NULL) {
        return report_error(path);
    }
    bool trusted = true;
    for (const struct dirent *entry; trusted && (entry = io_next_entry(folder)) != NULL;) {
        const char *const ending = strrchr(entry->d_name, '.');
        if (ending != NULL && strcmp(ending, suffix) == 0) {
            char *const file = text_format("%s/%s", path, entry->d_name);
            trusted = trust_path(file);
            free(file);
        }
    }
    trusted = trusted && (errno == 0 || report_error(path));
    closedir(folder);
    return trusted;
}
