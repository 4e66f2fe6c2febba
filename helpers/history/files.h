/* The table `files`: the tree as the latest checkpoint saw it. */
#ifndef HELPERS_HISTORY_FILES_H
#define HELPERS_HISTORY_FILES_H

#include "helpers/history/state.h"
#include "runtime/base/buffer.h"

#include <sys/stat.h>

/* All of it is zero for a path that has no row. */
struct file_record {
    struct state state;
    int64_t inode;
    int64_t modified_ns;
    int64_t changed_ns;
    /* It was read so soon after a change that another change could leave its times as they are. */
    bool is_recent;
};

/* A record of all but the content, as of now. A folder's has only its mode and inode. */
struct file_record files_record_of(const struct stat *status);

/* Whether two records have the same mode, inode, size and modification time. */
bool files_look_alike(const struct file_record *first, const struct file_record *second);

struct file_record files_get(const char *path);
void files_put(const char *path, const struct file_record *record);
void files_remove(const char *path);

int64_t files_count_children(const char *folder);

/* Replaces `name` with the next name in the folder, or with the first if it is empty. Returns false
 * after the last. The table may change between calls. */
bool files_next_child(const char *folder, struct buffer *name);

/* Appends a name to a path. Returns the path's former length, for buffer_cut. */
size_t files_push_name(struct buffer *path, const char *name);

/* The length of the part of `path` that names its folder. */
size_t files_folder_length(const char *path);

#endif
