#include "runtime/sandbox/package_links.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/secret.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Every command of the root waits for the copy. */
enum { COPY_BYTES_MAX = 256 * 1024 * 1024 };

static bool copy_contents(int original, int copy, off_t size)
{
    off_t offset = 0;
    ssize_t count = 1;
    while (offset < size && count > 0) {
        count = sendfile(copy, original, &offset, (size_t)(size - offset));
    }
    return count >= 0;
}

/* `handle` is the path in /proc of the open file, and `real` is its path in the tree. */
static int replace_with_copy(int top, const char *handle, const char *real,
                             const struct stat *status)
{
    const struct secret draft = secret_make(".sonbal-");
    char *const parent = path_parent(real);
    int folder = view_open(top, parent, true);
    int original = open(handle, O_RDONLY | O_CLOEXEC);
    int copy = openat(folder, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    const bool replaced =
        original >= 0 && copy >= 0 && copy_contents(original, copy, status->st_size) &&
        fchmod(copy, status->st_mode & ACCESSPERMS) == 0 &&
        futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim}) == 0 &&
        renameat(folder, draft.text, folder, path_last_name(real)) == 0;
    const int error = replaced ? 0 : errno;
    if (!replaced && copy >= 0) {
        unlinkat(folder, draft.text, 0);
    }
    io_close(&copy);
    io_close(&original);
    io_close(&folder);
    free(parent);
    return error;
}

int package_links_separate(const struct mount_tree *tree, const struct trapped_write *write,
                           const char *path)
{
    if (write->kind != WRITE_OPEN || (write->flags & O_EXCL) != 0 ||
        (strstr(path, "/node_modules/") == NULL && strstr(path, "/site-packages/") == NULL)) {
        return 0;
    }
    int file = view_open(tree->top, path, true);
    struct stat status;
    int error = 0;
    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1) {
        char *const handle = text_format("/proc/self/fd/%d", file);
        char real[PATH_MAX] = "";
        if (readlink(handle, real, sizeof real - 1) > 0 && layout_lets_write(&tree->layout, real)) {
            error = status.st_size > COPY_BYTES_MAX
                        ? EFBIG
                        : replace_with_copy(tree->top, handle, real, &status);
        }
        free(handle);
    }
    io_close(&file);
    return error;
}
