#include "runtime/files/root.h"

#include "runtime/base/io.h"
#include "runtime/files/inode.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

bool file_identity_equal(struct file_identity first, struct file_identity second)
{
    return first.device == second.device && first.inode == second.inode &&
           (first.generation == second.generation || first.generation == 0 ||
            second.generation == 0);
}

static int open_folder(const char *path, struct file_identity *identity)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (folder >= 0 && fstat(folder, &status) == 0) {
        *identity = (struct file_identity){status.st_dev, status.st_ino, inode_generation(folder)};
    } else {
        io_close(&folder);
    }
    return folder;
}

char *root_resolve(const char *path, struct file_identity *identity)
{
    char *const real = realpath(path, NULL);
    int folder = real != NULL ? open_folder(real, identity) : -1;
    if (folder < 0) {
        free(real);
        return NULL;
    }
    io_close(&folder);
    return real;
}

int root_open(const struct root *root)
{
    struct file_identity found = {0};
    int folder = open_folder(root->path, &found);
    if (folder >= 0 ? !file_identity_equal(found, root->identity) : io_is_absent(errno)) {
        io_close(&folder);
        errno = ESTALE;
    }
    return folder;
}

bool root_is_replaced(const struct root *root)
{
    int folder = root_open(root);
    const bool replaced = folder < 0 && errno == ESTALE;
    io_close(&folder);
    return replaced;
}
