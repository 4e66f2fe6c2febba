#include "helpers/history/files.h"

#include "helpers/history/store.h"
#include "runtime/base/path.h"

#include <time.h>

#define SECOND_NS INT64_C(1000000000)

/* Kernels stamp files by a clock that ticks at least every 10 ms. FAT keeps only even seconds. */
#define TICK_NS (SECOND_NS / 50)
#define COARSE_TICK_NS (2 * SECOND_NS)

/* A command can set a time that overflows, so this wraps. */
static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec);
}

struct file_record files_record_of(const struct stat *status)
{
    struct file_record record = {.state.mode = status->st_mode, .inode = (int64_t)status->st_ino};
    if (!S_ISDIR(status->st_mode)) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        record.state.size = (uint64_t)status->st_size;
        record.modified_ns = nanoseconds(status->st_mtim);
        record.changed_ns = nanoseconds(status->st_ctim);
        const int64_t tick = status->st_ctim.tv_nsec == 0 ? COARSE_TICK_NS : TICK_NS;
        record.is_recent = record.changed_ns >= nanoseconds(now) - tick;
    }
    return record;
}

bool files_look_alike(const struct file_record *first, const struct file_record *second)
{
    return first->state.mode == second->state.mode && first->inode == second->inode &&
           first->state.size == second->state.size && first->modified_ns == second->modified_ns;
}

size_t files_folder_length(const char *path)
{
    const char *const slash = strrchr(path, '/');
    return slash != NULL ? (size_t)(slash - path) : 0;
}

static struct bytes folder_of(const char *path)
{
    return (struct bytes){path, files_folder_length(path)};
}

struct file_record files_get(const char *path)
{
    struct file_record record = {0};
    sqlite3_stmt *const row =
        store_query("SELECT mode, omission, size, hash, inode, modified, changed, recent"
                    " FROM files WHERE folder = ? AND name = ?",
                    "bp", folder_of(path), path_last_name(path));
    if (store_next(row)) {
        record = (struct file_record){store_state(row, 0), sqlite3_column_int64(row, 4),
                                      sqlite3_column_int64(row, 5), sqlite3_column_int64(row, 6),
                                      sqlite3_column_int(row, 7) != 0};
    }
    sqlite3_reset(row);
    return record;
}

void files_put(const char *path, const struct file_record *record)
{
    STORE_RUN("REPLACE INTO files VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "bpsiiii", folder_of(path),
              path_last_name(path), &record->state, record->inode, record->modified_ns,
              record->changed_ns, (int64_t)record->is_recent);
}

void files_remove(const char *path)
{
    STORE_RUN("DELETE FROM files WHERE folder = ? AND name = ?", "bp", folder_of(path),
              path_last_name(path));
}

int64_t files_count_children(const char *folder)
{
    return STORE_NUMBER("SELECT count(*) FROM files WHERE folder = ?", "p", folder);
}

bool files_next_child(const char *folder, struct buffer *name)
{
    sqlite3_stmt *const row =
        store_query("SELECT name FROM files WHERE folder = ? AND name > ? ORDER BY name LIMIT 1",
                    "pp", folder, buffer_text(name));
    const bool found = store_next(row);
    if (found) {
        buffer_cut(name, 0);
        buffer_append_text(name, store_text(row, 0));
    }
    sqlite3_reset(row);
    return found;
}

size_t files_push_name(struct buffer *path, const char *name)
{
    const size_t length = path->length;
    buffer_append_text(path, length > 0 ? "/" : "");
    buffer_append_text(path, name);
    return length;
}
