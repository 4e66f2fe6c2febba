#include "helpers/history/client_diff.h"

#include "helpers/history/checkpoint.h"
#include "helpers/history/content.h"
#include "helpers/history/coverage.h"
#include "helpers/history/git.h"
#include "helpers/history/patch.h"
#include "helpers/history/store.h"
#include "helpers/history/summary.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <fcntl.h>

enum {
    COMPARED_BYTES_MAX = 4 * 1024 * 1024,
    /* Bounds on the search for lines that were removed from other files. */
    ELSEWHERE_CHANGES_MAX = 1000,
    ELSEWHERE_BYTES_MAX = 8 * 1024 * 1024,
    /* A shorter line is too common to be withheld for its removal from another file. */
    ELSEWHERE_LINE_BYTES_MIN = 12,
};

/* Cuts the next line, without its end, off the front of `text`. */
static struct bytes take_line(struct bytes *text)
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
        const struct bytes line = take_line(&after);
        json_object_setn_nocheck(remaining, line.data, line.length, json_true());
    }
    for (struct bytes rest = buffer_bytes(&old); rest.length > 0;) {
        const struct bytes line = take_line(&rest);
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

/* The user may have deleted a secret from the file after the step. Gives NULL if that is unknown.
 */
static json_t *lines_removed_by_others(const char *path, int64_t step)
{
    json_t *const removed = json_object();
    bool is_known = add_unrecorded_removals(removed, path);
    sqlite3_stmt *const rows = store_query(LATER_CHANGES_BY_OTHERS " AND path = ?", "iip", step,
                                           (int64_t)OWNER_CLIENT, path);
    while (is_known && store_next(rows)) {
        const struct change later = store_change(rows);
        is_known = add_recorded_removals(removed, &later);
    }
    if (!is_known) {
        json_decref(removed);
    }
    return is_known ? removed : NULL;
}

/* A client may have moved or copied the file before the user deleted a secret from it. */
static json_t *lines_removed_elsewhere(int64_t step)
{
    json_t *const removed = json_object();
    uint64_t bytes = 0;
    sqlite3_stmt *rows = store_query("SELECT DISTINCT path FROM changes WHERE step >= ? LIMIT ?",
                                     "ii", step, (int64_t)ELSEWHERE_CHANGES_MAX);
    while (bytes < ELSEWHERE_BYTES_MAX && store_next(rows)) {
        const char *const path = store_text(rows, 0);
        if (!git_is_inner(path)) {
            bytes += size_min(files_get(path).state.size, COMPARED_BYTES_MAX);
            add_unrecorded_removals(removed, path);
        }
    }
    bytes = 0;
    rows =
        store_query(LATER_CHANGES_BY_OTHERS " AND old_size > 0 AND path NOT LIKE '%.git/%' LIMIT ?",
                    "iii", step, (int64_t)OWNER_CLIENT, (int64_t)ELSEWHERE_CHANGES_MAX);
    while (bytes < ELSEWHERE_BYTES_MAX && store_next(rows)) {
        const struct change later = store_change(rows);
        bytes += size_min(later.before.size, COMPARED_BYTES_MAX);
        add_recorded_removals(removed, &later);
    }
    return removed;
}

static void append_without(struct buffer *text, struct bytes patch, const json_t *removed,
                           const json_t *elsewhere)
{
    bool is_in_hunk = false;
    while (patch.length > 0) {
        struct bytes line = take_line(&patch);
        const char sign = line.data[0];
        is_in_hunk = sign == '@' || (is_in_hunk && strchr(" +-\\", sign) != NULL);
        /* After its numbers, a hunk's header quotes part of an earlier line. */
        const char *const numbers_end = sign == '@' ? strstr(line.data, " @@") : NULL;
        if (numbers_end != NULL) {
            line.length = (size_t)(numbers_end - line.data) + strlen(" @@");
        }
        if (is_in_hunk && line.length > 1 &&
            (json_object_getn(removed, line.data + 1, line.length - 1) != NULL ||
             (line.length > ELSEWHERE_LINE_BYTES_MIN &&
              json_object_getn(elsewhere, line.data + 1, line.length - 1) != NULL))) {
            buffer_printf(text, "%c[withheld: the user has since removed this line]", sign);
        } else if (is_in_hunk || !text_starts_with(line.data, "index ")) {
            text_append_escaped(text, line, TEXT_ESCAPE_BINARY);
        } else {
            continue;
        }
        buffer_append_text(text, "\n");
    }
}

static void add_change(struct buffer *text, struct patch *patch, const struct change *change,
                       int64_t step, const json_t *elsewhere)
{
    const struct state *const before = &change->before;
    const struct state *const after = &change->after;
    const bool has_content = !git_is_inner(change->path) && !change_is_left_out(change) &&
                             !hash_equal(&before->hash, &after->hash);
    const uint64_t size = before->size > after->size ? before->size : after->size;
    if (has_content && !coverage_lets_client_read(change->path, size)) {
        patch_comment(patch, change->path, "the project's rules keep its contents from the tools");
        return;
    }
    json_t *const removed =
        has_content ? lines_removed_by_others(change->path, step) : json_object();
    if (removed == NULL) {
        patch_comment(patch, change->path, "it is too large to show, or was not kept");
        return;
    }
    patch_add(patch, change, summary_change_is_implied(change, step, step));
    append_without(text, buffer_bytes(&patch->text), removed, elsewhere);
    buffer_cut(&patch->text, 0);
    json_decref(removed);
}

bool client_diff_append(struct buffer *text, const struct selection *selection, size_t limit)
{
    struct patch patch = {0};
    const int64_t step = selection->first.number;
    json_t *const elsewhere = lines_removed_elsewhere(step);
    for (sqlite3_stmt *const rows = steps_changes(step);
         text->length <= limit && store_next(rows);) {
        const struct change change = store_change(rows);
        if (selection_has_path(&selection->paths, change.path) &&
            !coverage_is_hidden(change.path) && change.before.omission != OMISSION_HIDDEN &&
            change.after.omission != OMISSION_HIDDEN) {
            add_change(text, &patch, &change, step, elsewhere);
        }
    }
    json_decref(elsewhere);
    patch_finish(&patch);
    buffer_append_text(text, buffer_text(&patch.text));
    buffer_free(&patch.text);
    const bool is_whole = text->length <= limit;
    if (!is_whole) {
        buffer_cut(text, text_cut_before(buffer_bytes(text), limit));
    }
    return is_whole;
}
