/* Reads what the cgroups above this process allow it. Nothing here changes a cgroup. */
#include "runtime/system/usage.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define HIERARCHY "/sys/fs/cgroup"

enum { FILE_BYTES_MAX = 64 * 1024 };

/* A file that cannot be read gives an empty buffer. The caller frees it. */
static struct buffer read_file(const char *directory, const char *name)
{
    struct buffer text = {0};
    char *const path = text_format("%s/%s", directory, name);
    if (!io_read_file(AT_FDCWD, path, 0, FILE_BYTES_MAX, &text)) {
        buffer_free(&text);
    }
    free(path);
    return text;
}

static void lower_to_file(uint64_t *value, const char *directory, const char *name)
{
    struct buffer text = read_file(directory, name);
    const char *cursor = buffer_text(&text);
    uint64_t number = 0;
    if (text_read_number(&cursor, &number) && number > 0 && number < *value) {
        *value = number;
    }
    buffer_free(&text);
}

/* Finds "ID:CONTROLLER:PATH" in /proc/self/cgroup, where version 2 has an empty CONTROLLER. Returns
 * that cgroup's directory, which the caller frees, or NULL. */
static char *directory_of(const struct buffer *membership, const char *controller)
{
    char *const marker = text_format(":%s:/", controller);
    const char *const found = strstr(buffer_text(membership), marker);
    const char *const path = found != NULL ? found + strlen(marker) - 1 : NULL;
    free(marker);
    return path == NULL ? NULL
                        : text_format(HIERARCHY "%s%s%.*s", controller[0] != '\0' ? "/" : "",
                                      controller, (int)strcspn(path, "\n"), path);
}

static void lower_to_ancestors(uint64_t *value, const struct buffer *membership,
                               const char *controller, const char *name)
{
    char *const directory = directory_of(membership, controller);
    while (directory != NULL && text_starts_with(directory, HIERARCHY)) {
        lower_to_file(value, directory, name);
        *strrchr(directory, '/') = '\0';
    }
    free(directory);
}

struct capacity system_capacity(void)
{
    struct capacity capacity = {
        .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .tasks = UINT64_MAX,
    };
    struct rlimit limit;
    if (getuid() != 0 && getrlimit(RLIMIT_NPROC, &limit) == 0) {
        capacity.tasks = limit.rlim_cur;
    }
    struct buffer membership = read_file("/proc/self", "cgroup");
    lower_to_ancestors(&capacity.memory_bytes, &membership, "", "memory.max");
    lower_to_ancestors(&capacity.memory_bytes, &membership, "memory", "memory.limit_in_bytes");
    lower_to_ancestors(&capacity.tasks, &membership, "", "pids.max");
    lower_to_ancestors(&capacity.tasks, &membership, "pids", "pids.max");
    lower_to_file(&capacity.tasks, "/proc/sys/kernel", "threads-max");
    buffer_free(&membership);
    return capacity;
}

static bool is_owned(const char *directory, const char *name)
{
    char *const path = text_format("%s/%s", directory, name);
    struct stat status;
    const bool owned = geteuid() != 0 && stat(path, &status) == 0 && status.st_uid == geteuid();
    free(path);
    return owned;
}

/* systemd 251 and later mark a delegated cgroup, but a user's own systemd may not. Any manager
 * gives the directory to the user. All of a user's units are that user's, delegated or not, so of
 * those only a scope is taken: systemd never starts another process in one. */
static bool is_delegated(const char *directory)
{
    char mark = 0;
    const char *const suffix = strrchr(directory, '.');
    return (getxattr(directory, "user.delegate", &mark, 1) == 1 && mark == '1') ||
           (is_owned(directory, "cgroup.subtree_control") &&
            (!is_owned(directory, "..") || (suffix != NULL && strcmp(suffix, ".scope") == 0)));
}

/* A cgroup that holds another process, such as the client, was delegated to that process. */
static bool is_alone_in(const char *directory)
{
    struct buffer members = read_file(directory, "cgroup.procs");
    char *const alone = text_format("%ld\n", (long)getpid());
    const bool same = strcmp(buffer_text(&members), alone) == 0;
    free(alone);
    buffer_free(&members);
    return same;
}

char *system_delegated_cgroup(void)
{
    struct buffer membership = read_file("/proc/self", "cgroup");
    char *const directory = directory_of(&membership, "");
    buffer_free(&membership);
    if (directory != NULL && is_delegated(directory) && is_alone_in(directory)) {
        return directory;
    }
    free(directory);
    return NULL;
}
