#include "runtime/git/writers.h"

#include "runtime/base/io.h"
#include "runtime/base/secret.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { MARKS = 4093 };

off_t git_writers_mark(const struct root *root)
{
    return (off_t)((root->identity.inode ^ root->identity.generation) % MARKS) + 1;
}

int git_writers_open(const char *store, const char *name)
{
    char *const path = text_format("%s/%s", store, name);
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    return file;
}

bool git_writer_begin(struct git_writer *writer, const char *store, const struct root *root)
{
    if (writer->shared < 0 && io_make_folders(store, 0700)) {
        writer->shared = git_writers_open(store, GIT_WRITERS_LOCK);
    }
    if (writer->shared < 0 || flock(writer->shared, LOCK_SH | LOCK_NB) != 0) {
        return false;
    }
    const struct secret name = secret_make(GIT_WRITER_PREFIX);
    writer->path = text_format("%s/%s", store, name.text);
    writer->own = git_writers_open(store, name.text);
    return writer->own >= 0 && ftruncate(writer->own, git_writers_mark(root)) == 0;
}

void git_writer_end(struct git_writer *writer, bool is_settled)
{
    if (is_settled) {
        unlink(writer->path);
    }
    /* A child that is being started shares the lock until it calls exec. */
    flock(writer->shared, LOCK_UN);
}

void git_writer_free(struct git_writer *writer)
{
    io_close(&writer->shared);
    io_close(&writer->own);
    free(writer->path);
}
