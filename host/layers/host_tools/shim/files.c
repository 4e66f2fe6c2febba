/* The kernel decides at each open whether a path stays inside, so no link can be swapped in. */
#include "host/layers/host_tools/protocol/frame.h"
#include "host/layers/host_tools/shim/gh_requests.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes each folder on the way to `path` that is missing. Opening it reports any failure. */
static void make_parents(int root, char *path)
{
    int parent = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (char *name = path, *slash = NULL; parent >= 0 && (slash = strchr(name, '/')) != NULL;
         name = slash + 1) {
        *slash = '\0';
        mkdirat(parent, name, 0777);
        io_close(&parent);
        parent = system_open_beneath(root, path, O_RDONLY | O_DIRECTORY, 0);
        *slash = '/';
    }
    io_close(&parent);
}

static int open_inside(const struct gh_requests *gh_requests, const char *path, int flags)
{
    char *const whole =
        path[0] == '/' ? memory_copy_text(path) : text_format("%s/%s", gh_requests->cwd, path);
    const char *const rest = path_beneath(gh_requests->root, whole);
    char *const relative = rest != NULL ? memory_copy_text(rest) : NULL;
    errno = EXDEV;
    int root = rest != NULL ? open(gh_requests->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    const bool creates = (flags & O_CREAT) != 0;
    if (root >= 0 && creates) {
        make_parents(root, relative);
    }
    const int file = root >= 0 ? system_open_beneath(root, relative, flags | O_NONBLOCK | O_NOCTTY,
                                                     creates ? 0666 : 0)
                               : -1;
    io_close(&root);
    free(relative);
    free(whole);
    return file;
}

static int report(const char *path, int error)
{
    if (error == EXDEV) {
        log_error("gh was refused: %s is outside the workspace, or passes through a link that is "
                  "absolute or leaves it; use a path inside the workspace",
                  path);
        return STATUS_REFUSED;
    }
    log_error("%s: %s; %s", path, error == EINVAL ? "Not a regular file" : strerror(error),
              error == EEXIST ? "remove it, or use --clobber or --skip-existing where gh has them"
                              : "check the path");
    return EXIT_FAILURE;
}

static int open_regular(const struct gh_requests *gh_requests, const char *path, int flags)
{
    int file = open_inside(gh_requests, path, flags);
    struct stat status;
    if (file >= 0 && (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))) {
        io_close(&file);
        errno = EINVAL;
    }
    return file;
}

int gh_request_read(const struct gh_requests *gh_requests, const char *path)
{
    int file = open_regular(gh_requests, path, O_RDONLY);
    const bool sent = file >= 0 && frame_send_file(gh_requests->socket, FRAME_OUTPUT, file);
    io_close(&file);
    return sent ? 0 : report(path, errno);
}

int gh_request_place(const struct gh_requests *gh_requests, const char *path)
{
    int file = open_inside(gh_requests, path, O_RDONLY);
    const bool outside = file < 0 && errno == EXDEV;
    io_close(&file);
    return outside ? report(path, EXDEV) : 0;
}

int gh_request_write(const struct gh_requests *gh_requests, const char *path,
                     const char *if_present)
{
    const int replacing = strcmp(if_present, "clobber") == 0 ? O_TRUNC : O_EXCL;
    struct frame_sink sink = {.room = UINT64_MAX};
    sink.file = open_regular(gh_requests, path, O_WRONLY | O_CREAT | replacing);
    sink.error = sink.file < 0 ? errno : 0;
    const int status = frame_receive_stream(gh_requests->socket, &sink);
    io_close(&sink.file);
    const bool skipped = sink.error == EEXIST && strcmp(if_present, "skip-existing") == 0;
    return status != 0 || sink.error == 0 || skipped ? status : report(path, sink.error);
}
