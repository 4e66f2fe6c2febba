#include "runtime/sandbox/scratch.h"

#include "runtime/base/io.h"
#include "runtime/files/secret_names.h"
#include "runtime/sandbox/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static const char place[] = "the sandbox's temporary folder";

static const char *make_folder(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 ? chmod(path, mode) != 0 : errno != EEXIST) {
        sandbox_fail_to("make", place);
    }
    return path;
}

static bool copy_all(int from, int to)
{
    ssize_t count = 0;
    while ((count = sendfile(to, from, NULL, INT_MAX / 2)) > 0) {
    }
    return count == 0;
}

/* It takes its name only when it is whole, since a launcher can be killed at any moment. */
static const char *make_file(const char *path, const char *original, struct bytes text, mode_t mode)
{
    static const char draft[] = SCRATCH "/draft";
    if (access(path, F_OK) == 0) {
        return path;
    }
    int from = original != NULL ? open(original, O_RDONLY | O_CLOEXEC) : -1;
    int to = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool written = to >= 0 && io_write_all(to, text.data, text.length) &&
                         (original == NULL || (from >= 0 && copy_all(from, to))) &&
                         fchmod(to, mode) == 0;
    io_close(&from);
    io_close(&to);
    if (!written || renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) != 0) {
        sandbox_fail_to("write to", place);
    }
    return path;
}

const char *scratch_tmp(void)
{
    return make_folder(SCRATCH "/tmp", 01777);
}

const char *scratch_cover(bool folder)
{
    if (folder) {
        return make_folder(SCRATCH_EMPTY_FOLDER, 0555);
    }
    if (symlink(SECRET_COVER_TARGET, SCRATCH_LINK) != 0 && errno != EEXIST) {
        sandbox_fail_to("write to", place);
    }
    return SCRATCH_LINK;
}

bool scratch_save(char **path, struct bytes contents, mode_t mode)
{
    static unsigned long copies;
    if (*path == NULL) {
        *path = text_format(SCRATCH "/copy-%lu", ++copies);
    }
    int file = open(*path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const bool saved = file >= 0 && io_write_all(file, contents.data, contents.length) &&
                       ftruncate(file, (off_t)contents.length) == 0 && fchmod(file, mode) == 0;
    io_close(&file);
    return saved;
}

void scratch_write(const char *path, struct bytes text)
{
    make_file(path, NULL, text, 0444);
}

const char *scratch_empty_file(void)
{
    make_folder(SCRATCH "/worktree", 0755);
    return make_file(SCRATCH "/worktree/.git", NULL, bytes_of_text(""), 0444);
}

const char *scratch_empty_worktree(void)
{
    scratch_empty_file();
    return SCRATCH "/worktree";
}

const char *scratch_staging(void)
{
    return make_folder(SCRATCH "/staging", 0700);
}

const char *scratch_executable(void)
{
    return make_file(SCRATCH "/sonbal", "/proc/self/exe", bytes_of_text(""), 0555);
}
