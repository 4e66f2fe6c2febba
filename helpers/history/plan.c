#include "helpers/history/plan.h"

#include "helpers/history/content.h"
#include "helpers/history/coverage.h"
#include "helpers/history/git.h"
#include "helpers/history/removed_lines.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { NEW_FOLDER_MODE = S_IFDIR | 0755 };

sqlite3_stmt *plan_from_top(void)
{
    return store_query("SELECT * FROM plan ORDER BY path", "");
}

sqlite3_stmt *plan_from_bottom(void)
{
    return store_query("SELECT * FROM plan ORDER BY path DESC", "");
}

bool plan_needs_set_aside(const struct change *change)
{
    return S_ISREG(change->before.mode) && !hash_equal(&change->before.hash, &change->after.hash) &&
           !content_is_kept(&change->before.hash);
}

static void skip(struct plan *plan, const char *path, const char *reason, const char *why)
{
    if (!plan->for_client || strcmp(reason, omission_names[OMISSION_HIDDEN]) != 0) {
        json_array_append_new(plan->skipped, json_pack("{s:o,s:s,s:s}", "path", value_of_text(path),
                                                       "reason", reason, "why", why));
    }
}

static void skip_omitted(struct plan *plan, const char *path, enum omission omission)
{
    skip(plan, path, omission == OMISSION_NONE ? "missing" : omission_names[omission],
         omission_phrases[omission]);
}

static void add_row(const struct change *row)
{
    STORE_RUN("REPLACE INTO plan VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)", "pss", row->path, &row->before,
              &row->after);
}

static bool is_planned_to_be(const char *path, uint32_t type)
{
    return STORE_NUMBER("SELECT new_mode & ? = ? FROM plan WHERE path = ?", "iip", (int64_t)S_IFMT,
                        (int64_t)type, path) != 0;
}

/* With `removes_rest`, adds the removal of all that may go. Returns whether nothing is left. */
static bool will_be_empty(const char *folder, bool removes_rest)
{
    struct buffer path = {0};
    struct buffer name = {0};
    bool is_empty = true;
    buffer_append_text(&path, folder);
    while (is_empty && files_next_child(folder, &name)) {
        const size_t length = files_push_name(&path, name.data);
        const struct change row = {path.data, files_get(path.data).state, {0}};
        is_empty = is_planned_to_be(row.path, 0);
        if (!is_empty && removes_rest && !state_is_left_out(&row.before) &&
            !git_is_object(row.path) && will_be_empty(row.path, true)) {
            add_row(&row);
            is_empty = true;
        }
        buffer_cut(&path, length);
    }
    buffer_free(&path);
    buffer_free(&name);
    return is_empty;
}

/* Why the path, or a folder above it, is left out now. */
static enum omission omission_now(const char *path)
{
    enum omission omission = coverage_is_hidden(path) ? OMISSION_HIDDEN : OMISSION_NONE;
    char *const above = memory_copy_text(path);
    for (; omission == OMISSION_NONE && above[0] != '\0';
         above[files_folder_length(above)] = '\0') {
        const struct state state = files_get(above).state;
        omission = state_is_left_out(&state) ? state.omission : OMISSION_NONE;
    }
    free(above);
    return omission;
}

/* Whether the path is as the steps left it, or as an undo that was killed would have left it. */
static bool is_undisturbed(const struct change *change, const struct state *now)
{
    const uint32_t before = change->before.mode;
    const uint32_t after = change->after.mode;
    if (now->mode == 0) {
        return after == 0 || S_ISDIR(before) != S_ISDIR(after);
    }
    if (S_ISDIR(now->mode)) {
        return now->mode == after || now->mode == (after | S_IRWXU) ||
               now->mode == (before | S_IRWXU);
    }
    return state_equal(now, &change->after) ||
           git_index_is_refreshed(change->path, now, &change->after);
}

/* A large file that the steps moved is not in the store, but will be once it is set aside. */
static bool can_restore(const struct plan *plan, const struct change *row)
{
    const struct state *const wanted = &row->after;
    if (!S_ISREG(wanted->mode) && !S_ISLNK(wanted->mode)) {
        return wanted->omission != OMISSION_SPECIAL;
    }
    return ((wanted->mode & S_IFMT) == (row->before.mode & S_IFMT) &&
            hash_equal(&wanted->hash, &row->before.hash)) ||
           content_is_kept(&wanted->hash) ||
           (!plan->for_client && wanted->omission == OMISSION_TOO_LARGE &&
            plan->selection->paths.count == 0 &&
            STORE_NUMBER("SELECT 1 FROM net WHERE new_hash = ? AND old_hash != new_hash", "h",
                         &wanted->hash) != 0);
}

static bool is_protected(const struct change *row)
{
    return coverage_is_protected(row->path, row->before.mode) ||
           coverage_is_protected(row->path, row->after.mode);
}

/* Returns false if the row cannot or need not be carried out. */
static bool is_feasible(struct plan *plan, const struct change *change, const struct change *row)
{
    const char *const path = row->path;
    const enum omission omission =
        state_is_left_out(&change->before) ? change->before.omission : omission_now(path);
    if (omission != OMISSION_NONE) {
        skip_omitted(plan, path, omission);
        return false;
    }
    /* Later commits can need any object, and an object that is there again is as good. */
    if (state_equal(&row->before, &row->after) ||
        (git_is_object(path) && S_ISREG(row->before.mode) &&
         (row->after.mode == 0 || change->after.mode == 0))) {
        return false;
    }
    if (!can_restore(plan, row)) {
        skip_omitted(plan, path, row->after.omission);
    } else if (plan->for_client && is_protected(row)) {
        skip(plan, path, "protected", "only the user's `sonbal undo` restores settings and hooks");
    } else if (plan_needs_set_aside(row) &&
               (plan->for_client || (plan->has_losses && row->after.mode == 0))) {
        skip(plan, path, "only_copy", "the history has no copy of what is there now");
    } else {
        return true;
    }
    return false;
}

/* A client can put a path back as its step left it, so the path's state does not show this. */
static bool reverts_users_removal(const struct plan *plan, const struct change *row)
{
    return plan->for_client && S_ISREG(row->after.mode) && !git_is_inner(row->path) &&
           removed_lines_would_return(row, plan->selection->first.number, plan->removed_elsewhere);
}

static void consider(struct plan *plan, const struct change *change)
{
    const struct change row = {change->path, files_get(change->path).state, change->before};
    if (!is_feasible(plan, change, &row)) {
        return;
    }
    bool conflicts = !is_undisturbed(change, &row.before);
    if (conflicts && git_index_is_refreshed(row.path, &row.before, &row.after)) {
        return;
    }
    if (S_ISDIR(row.before.mode) && !S_ISDIR(row.after.mode) && !will_be_empty(row.path, false)) {
        if (row.after.mode == 0 || (plan->force && !will_be_empty(row.path, true))) {
            if (!git_is_inner(row.path)) {
                skip(plan, row.path, "not_empty", "the folder holds other things");
            }
            return;
        }
        conflicts = true;
    }
    if (conflicts || reverts_users_removal(plan, &row)) {
        json_array_append_new(plan->conflicts, value_of_text(row.path));
    }
    add_row(&row);
}

/* A folder that has gone since is made again. Anything else in its place is a conflict. */
static void add_folders_above(struct plan *plan, const char *path)
{
    char *const above = memory_copy_text(path);
    for (above[files_folder_length(above)] = '\0'; above[0] != '\0';
         above[files_folder_length(above)] = '\0') {
        const struct change row = {above, files_get(above).state, {.mode = NEW_FOLDER_MODE}};
        if (S_ISDIR(row.before.mode) || is_planned_to_be(above, S_IFDIR)) {
            break;
        }
        if (row.before.mode != 0) {
            json_array_append_new(plan->conflicts, value_of_text(above));
        }
        add_row(&row);
    }
    free(above);
}

static void reverse(json_t *list)
{
    for (size_t low = 0, high = json_array_size(list); low + 1 < high; low++, high--) {
        json_t *const item = json_incref(json_array_get(list, low));
        json_array_set(list, low, json_array_get(list, high - 1));
        json_array_set_new(list, high - 1, item);
    }
}

void plan_make(struct plan *plan)
{
    plan->conflicts = json_array();
    plan->restored = json_array();
    plan->removed = json_array();
    plan->settings = json_array();
    plan->skipped = json_array();
    plan->removed_elsewhere =
        plan->for_client ? removed_lines_in_clients_files(plan->selection->first.number) : NULL;
    STORE_RUN("DELETE FROM plan", "");
    steps_net_changes(plan->selection->first.number, plan->selection->last);
    for (sqlite3_stmt *const rows =
             store_query("SELECT old_hash FROM net WHERE old_omission != 0", "");
         store_next(rows);) {
        const struct hash hash = store_hash(rows, 0);
        content_forget_if_rewritten(&hash);
    }
    /* A file that the steps made, such as an archive, may then be all that is left of that one. */
    plan->has_losses =
        STORE_NUMBER("SELECT 1 FROM net WHERE old_omission BETWEEN ? AND ? AND length(old_hash) > 0"
                     " AND old_hash NOT IN (SELECT new_hash FROM net) AND NOT EXISTS"
                     " (SELECT 1 FROM contents WHERE hash = old_hash)",
                     "ii", (int64_t)OMISSION_TOO_LARGE, (int64_t)OMISSION_UNREADABLE) != 0;
    for (sqlite3_stmt *const rows = store_query("SELECT * FROM net ORDER BY path DESC", "");
         store_next(rows);) {
        const struct change change = store_change(rows);
        if (selection_has_path(&plan->selection->paths, change.path)) {
            consider(plan, &change);
        }
    }
    reverse(plan->conflicts);
    reverse(plan->skipped);
    for (sqlite3_stmt *const rows = plan_from_top(); store_next(rows);) {
        const struct change row = store_change(rows);
        if (row.after.mode != 0) {
            add_folders_above(plan, row.path);
        }
    }
    for (sqlite3_stmt *const rows = plan_from_top(); store_next(rows);) {
        const struct change row = store_change(rows);
        json_t *const path = value_of_text(row.path);
        json_array_append_new(row.after.mode != 0 ? plan->restored : plan->removed, path);
        /* git never runs the samples that it puts in each new repository's hooks folder. */
        if (is_protected(&row) &&
            !(git_is_inner(row.path) && fnmatch("*.sample", row.path, 0) == 0)) {
            json_array_append(plan->settings, path);
            plan->replaces_settings |= row.before.mode != 0;
        }
    }
}

void plan_free(struct plan *plan)
{
    json_decref(plan->conflicts);
    json_decref(plan->restored);
    json_decref(plan->removed);
    json_decref(plan->settings);
    json_decref(plan->skipped);
    json_decref(plan->removed_elsewhere);
}
