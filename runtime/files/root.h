/* A workspace's folder, known by what it is as well as by its name. */
#ifndef RUNTIME_FILES_ROOT_H
#define RUNTIME_FILES_ROOT_H

#include <stdbool.h>
#include <stdint.h>

struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t generation; /* Tells apart two folders that had one inode number; 0 if unknown. */
};

struct root {
    const char *path; /* Absolute, with no link in it. */
    struct file_identity identity;
};

bool file_identity_equal(struct file_identity first, struct file_identity second);

/* Finds the folder that `path` leads to. Returns its real path, which the caller frees, or NULL
 * with errno set. Blocks. */
char *root_resolve(const char *path, struct file_identity *identity);

/* Opens the root, close-on-exec. Gives -1 with ESTALE if its path now leads elsewhere or nowhere.
 * Blocks. */
int root_open(const struct root *root);

/* Whether root_open gives ESTALE. */
bool root_is_replaced(const struct root *root);

#endif
