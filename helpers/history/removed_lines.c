#include "helpers/history/removed_lines.h"

#include "helpers/history/checkpoint.h"
#include "helpers/history/content.h"
#include "helpers/history/git.h"
#include "helpers/history/store.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"

#include <fcntl.h>

enum {
    COMPARED_BYTES_MAX = 4 * 1024 * 1024,
    /* Bounds on the search for lines that were removed from other files. */
    ELSEWHERE_CHANGES_MAX = 1000,
    ELSEWHERE_BYTES_MAX = 8 * 1024 * 1024,
};

struct bytes removed_lines_take_line(struct bytes *text)
{
    const char *const end = memchr(text->data, '\n', text->length);
    const struct bytes line = {text->data, end != NULL ? (size_t)(end - text->data) : text->length};
    const size_t taken = line.length + (end != NULL);
    *text = (struct bytes){text->data + taken, text->length - taken};
    return line;
}

static bool load(const struct state *state, struct buffer *bytes)
{
    return !(S_ISREG(state->mode) || S_ISLNK(state->mode)) ||
           (state->size <= COMPARED_BYTES_MAX && content_load(&state->hash, bytes));
}

/* Adds the lines of `before` that `after` lacks, as an object's keys. */
static bool add_removed_lines(json_t *removed, const struct state *before, struct bytes after)
{
    struct buffer old = {0};
    json_t *const remaining = json_object();
    const bool is_known = load(before, &old);
    while (after.length > 0) {
        const struct bytes line = removed_lines_take_line(&after);
        json_object_setn_nocheck(remaining, line.data, line.length, json_true());
    }
    for (struct bytes rest = buffer_bytes(&old); rest.length > 0;) {
        const struct bytes line = removed_lines_take_line(&rest);
        if (json_object_getn(remaining, line.data, line.length) == NULL) {
            json_object_setn_nocheck(removed, line.data, line.length, json_true());
        }
    }
    json_decref(remaining);
    buffer_free(&old);
    return is_known;
}

/* The same for what has happened to the file since the latest checkpoint. */
static bool add_unrecorded_removals(json_t *removed, const char *path)
{
    const struct file_record recorded = files_get(path);
    struct buffer now = {0};
    int root = checkpoint_open_root();
    int folder = scan_open_parent(root, path);
    io_read_file(folder, path_last_name(path), O_NOFOLLOW, COMPARED_BYTES_MAX, &now);
    const bool is_known = !S_ISREG(recorded.state.mode) ||
                          add_removed_lines(removed, &recorded.state, buffer_bytes(&now));
    io_close(&folder);
    io_close(&root);
    buffer_free(&now);
    return is_known;
}

static bool add_recorded_removals(json_t *removed, const struct change *change)
{
    struct buffer after = {0};
    const bool is_known = load(&change->after, &after) &&
                          add_removed_lines(removed, &change->before, buffer_bytes(&after));
    buffer_free(&after);
    return is_known;
}

#define LATER_CHANGES_BY_OTHERS                                                                    \
    "SELECT path, old_mode, old_omission, old_size, old_hash, new_mode, new_omission, new_size,"   \
    " new_hash FROM changes WHERE step IN (SELECT step FROM steps WHERE step > ? AND owner != ?)"

/* It shares the two parameters of the above. */
#define CLIENTS_PATHS                                                                              \
    "SELECT path FROM changes WHERE step IN (SELECT step FROM steps WHERE step >= ?1 AND owner = " \
    "?2)"

static bool add_later_removals(json_t *removed, const char *path, int64_t step)
{
    bool is_known = true;
    sqlite3_stmt *const rows = store_query(LATER_CHANGES_BY_OTHERS " AND path = ?", "iip", step,
                                           (int64_t)OWNER_CLIENT, path);
    while (is_known && store_next(rows)) {
        const struct change later = store_change(rows);
        is_known = add_recorded_removals(removed, &later);
    }
    sqlite3_reset(rows);
    return is_known;
}

json_t *removed_lines_of_file(const char *path, int64_t step)
{
    json_t *const removed = json_object();
    const bool is_known =
        add_unrecorded_removals(removed, path) && add_later_removals(removed, path, step);
    if (!is_known) {
        json_decref(removed);
    }
    return is_known ? removed : NULL;
}

static void add_removals_in_rows(json_t *removed, sqlite3_stmt *rows)
{
    for (uint64_t bytes = 0; bytes < ELSEWHERE_BYTES_MAX && store_next(rows);) {
        const struct change later = store_change(rows);
        bytes += size_min(later.before.size, COMPARED_BYTES_MAX);
        add_recorded_removals(removed, &later);
    }
    sqlite3_reset(rows);
}

json_t *removed_lines_elsewhere(int64_t step)
{
    json_t *const removed = json_object();
    uint64_t bytes = 0;
    sqlite3_stmt *const rows =
        store_query("SELECT DISTINCT path FROM changes WHERE step >= ? LIMIT ?", "ii", step,
                    (int64_t)ELSEWHERE_CHANGES_MAX);
    while (bytes < ELSEWHERE_BYTES_MAX && store_next(rows)) {
        const char *const path = store_text(rows, 0);
        if (!git_is_inner(path)) {
            bytes += size_min(files_get(path).state.size, COMPARED_BYTES_MAX);
            add_unrecorded_removals(removed, path);
        }
    }
    add_removals_in_rows(
        removed,
        store_query(LATER_CHANGES_BY_OTHERS " AND old_size > 0 AND path NOT LIKE '%.git/%' LIMIT ?",
                    "iii", step, (int64_t)OWNER_CLIENT, (int64_t)ELSEWHERE_CHANGES_MAX));
    return removed;
}

/* A running job's changes count only in files that a client added, or a build that follows each
 * edit would forbid undoing it. */
json_t *removed_lines_in_clients_files(int64_t step)
{
    json_t *const removed = json_object();
    add_removals_in_rows(
        removed,
        store_query(LATER_CHANGES_BY_OTHERS
                    " AND old_size > 0 AND path NOT LIKE '%.git/%' AND (path IN (" CLIENTS_PATHS
                    " AND old_mode = 0) OR step IN (SELECT step FROM steps WHERE owner = ?3)"
                    " AND path IN (" CLIENTS_PATHS ")) LIMIT ?4",
                    "iiii", step, (int64_t)OWNER_CLIENT, (int64_t)OWNER_USER,
                    (int64_t)ELSEWHERE_CHANGES_MAX));
    return removed;
}

bool removed_lines_would_return(const struct change *change, int64_t step, const json_t *elsewhere)
{
    json_t *const of_file = json_object();
    json_t *const returning = json_object();
    bool would = !add_later_removals(of_file, change->path, step);
    if (!would && json_object_size(of_file) + json_object_size(elsewhere) > 0) {
        struct buffer now = {0};
        load(&change->before, &now);
        would = !add_removed_lines(returning, &change->after, buffer_bytes(&now)) &&
                json_object_size(of_file) > 0;
        buffer_free(&now);
    }
    const char *line = NULL;
    size_t length = 0;
    const json_t *unused = NULL;
    json_object_keylen_foreach (returning, line, length, unused) {
        would |= (length > 0 && json_object_getn(of_file, line, length) != NULL) ||
                 (length >= ELSEWHERE_LINE_BYTES_MIN &&
                  json_object_getn(elsewhere, line, length) != NULL);
    }
    json_decref(returning);
    json_decref(of_file);
    return would;
}
