#include "runtime/sandbox/resolve.h"

#include "runtime/base/path.h"
#include "runtime/sandbox/failure.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STEPS_MAX = 64 * 1024, DEPTH_MAX = 512, FOLDERS_KEPT = 64 };

struct walk {
    const char *path;
    enum path_syntax syntax;
    struct resolved *resolved;
    unsigned steps;
};

/* How far one branch of a walk has come. */
struct trail {
    const char *folder; /* Real, and empty for the top. */
    unsigned links;
    unsigned depth;
};

static void follow(struct walk *walk, struct trail trail, const char *rest);

static void stop(struct walk *walk, const char *path)
{
    sandbox_fail_if_unsure(path);
    if (errno != ENOENT && errno != ENOTDIR) {
        strings_add(&walk->resolved->closed, path);
    }
}

static char *read_link(const char *path, const char *rest)
{
    char target[PATH_MAX];
    const ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? text_format("%.*s/%s", (int)length, target, rest) : NULL;
}

/* Most paths start with the same few folders, and one plan need look at each only once. */
static bool look(const char *path, struct stat *status)
{
    static struct strings folders;
    if (strings_contain(&folders, path)) {
        status->st_mode = S_IFDIR;
        return true;
    }
    const bool found = lstat(path, status) == 0;
    if (found && S_ISDIR(status->st_mode) && folders.count < FOLDERS_KEPT) {
        strings_add(&folders, path);
    }
    return found;
}

static void enter(struct walk *walk, struct trail trail, const char *name, const char *rest)
{
    char *const path = text_format("%s/%s", trail.folder, name);
    char *onward = NULL;
    struct stat status;
    if (!look(path, &status) ||
        (S_ISLNK(status.st_mode) && (onward = read_link(path, rest)) == NULL)) {
        stop(walk, path);
    } else if (onward == NULL) {
        trail.folder = path;
        follow(walk, trail, rest);
    } else if (++trail.links <= PATH_LINKS_MAX) {
        strings_add(&walk->resolved->links, path);
        trail.folder = onward[0] == '/' ? "" : trail.folder;
        follow(walk, trail, onward);
    }
    free(onward);
    free(path);
}

static void enter_matches(struct walk *walk, struct trail trail, const char *pattern,
                          const char *rest)
{
    DIR *const folder = opendir(trail.folder[0] != '\0' ? trail.folder : "/");
    if (folder == NULL) {
        stop(walk, trail.folder);
        return;
    }
    const struct dirent *entry = NULL;
    while (errno = 0, (entry = readdir(folder)) != NULL) {
        const char *const name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, pattern) != 0 &&
            path_name_fits(pattern, name)) {
            enter(walk, trail, name, rest);
        }
    }
    sandbox_fail_if_unsure(trail.folder);
    closedir(folder);
}

static void follow(struct walk *walk, struct trail trail, const char *rest)
{
    if (++walk->steps > STEPS_MAX || ++trail.depth > DEPTH_MAX) {
        sandbox_fail("%s leads through too many names; narrow the rule, or remove those files",
                     walk->path);
    }
    rest += strspn(rest, "/");
    const size_t length = strcspn(rest, "/");
    char *const name = text_format("%.*s", (int)length, rest);
    if (length == 0) {
        strings_add(&walk->resolved->found, trail.folder[0] != '\0' ? trail.folder : "/");
    } else if (strcmp(name, ".") == 0) {
        follow(walk, trail, rest + length);
    } else if (strcmp(name, "..") == 0) {
        const char *const slash = strrchr(trail.folder, '/');
        char *const parent =
            text_format("%.*s", slash != NULL ? (int)(slash - trail.folder) : 0, trail.folder);
        trail.folder = parent;
        follow(walk, trail, rest + length);
        free(parent);
    } else {
        enter(walk, trail, name, rest + length);
        if (walk->syntax == PATH_PATTERN && path_name_fits_others(name)) {
            enter_matches(walk, trail, name, rest + length);
        }
    }
    free(name);
}

void resolve(const char *path, enum path_syntax syntax, struct resolved *resolved)
{
    struct walk walk = {.path = path, .syntax = syntax, .resolved = resolved};
    follow(&walk, (struct trail){.folder = ""}, path);
}

void resolved_free(struct resolved *resolved)
{
    strings_free(&resolved->found);
    strings_free(&resolved->links);
    strings_free(&resolved->closed);
}

bool beneath_any(const struct strings *folders, const char *path)
{
    for (size_t index = 0; index < folders->count; index++) {
        if (path_beneath(folders->items[index], path) != NULL) {
            return true;
        }
    }
    return false;
}

int open_exactly(const char *path)
{
    const struct open_how how = {.flags = O_PATH, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}
