/* What the file helper's operations share. */
#ifndef RUNTIME_FILES_OPERATION_H
#define RUNTIME_FILES_OPERATION_H

#include "runtime/base/buffer.h"
#include "runtime/files/request.h"
#include "runtime/files/root.h"

#include <sys/stat.h>

struct file_call {
    const struct file_request *request;
    const struct root *root;
    char *const *arguments; /* The first is the path, relative to the root. */
    int input;
};

/* Records errno in the answer, with the status that it stands for. */
void file_fail(struct file_answer *answer);

/* Opens a path beneath `folder` without blocking. If another program holds a lease on the file, it
 * tries for a short while, and then fails with EWOULDBLOCK. */
int file_open_leased(int folder, const char *path, int flags);

/* Appends the file's bytes from `offset` on, until `content` holds `size` or the file ends. Returns
 * false and sets errno. */
bool file_read_at(int file, uint64_t offset, size_t size, struct buffer *content);

/* Writes `content`, gives the file a new mtime, and syncs it with `flush`. Returns false and sets
 * errno. */
bool file_fill(int file, struct bytes content, int (*flush)(int file));

/* Opens a regular file beneath `root` for reading. Otherwise gives -1, and fills in the answer. */
int file_open_regular(int root, const char *path, struct stat *status, struct file_answer *answer);

/* Each returns false after filling in the answer: if the input stops short, or if `size` is over
 * one of the request's limits. */
bool file_take_input(const struct file_call *call, struct buffer *input,
                     struct file_answer *answer);
bool file_fits(const struct file_request *request, uint64_t size, enum file_limit limit,
               struct file_answer *answer);

/* Changes with a file's identity, size, mtime or ctime. */
uint64_t file_revision(const struct stat *status);

/* Appends the regular file `name`, as io_read_file does, without leaving the folder `root`. It is
 * for code outside the sandbox: a command can make the name a link to anything, such as a device or
 * the server's standard input. Blocks. */
bool file_read_in(const char *root, const char *name, size_t limit, struct buffer *contents);

#endif
