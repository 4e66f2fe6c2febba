#include "helpers/history/summary.h"

#include "helpers/history/autorun.h"
#include "helpers/history/coverage.h"
#include "helpers/history/git.h"
#include "helpers/history/patch.h"
#include "helpers/history/selection.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "host/base/text/quote.h"
#include "host/base/text/timestamp.h"
#include "host/layers/history/project.h"

#include <stdlib.h>

/* For each step whose lines were counted: its number, its last, and the two counts. */
static json_t *unsaved;

bool summary_change_is_implied(const struct change *change, int64_t first, int64_t last)
{
    const uint32_t before = change->before.mode;
    const uint32_t after = change->after.mode;
    if (!(S_ISDIR(before) && after == 0) && !(before == 0 && S_ISDIR(after))) {
        return false;
    }
    char *const lowest = text_format("%s/", change->path);
    char *const beyond = text_format("%s%c", change->path, '/' + 1);
    const bool is_implied =
        STORE_NUMBER("SELECT 1 FROM changes WHERE step IN (SELECT step FROM steps WHERE step"
                     " BETWEEN ? AND ?) AND path > ? AND path < ?",
                     "iipp", first, last, lowest, beyond) != 0;
    free(lowest);
    free(beyond);
    return is_implied;
}

static void add_to_list(json_t *summary, const char *key, json_t *item,
                        const struct summary_options *options)
{
    if (json_object_get(summary, key) == NULL) {
        json_object_set_new(summary, key, json_array());
    }
    json_t *const list = json_object_get(summary, key);
    if (options->paths_max == 0 || json_array_size(list) < options->paths_max) {
        json_array_append(list, item);
    } else {
        json_object_set_new(summary, "more_paths",
                            json_integer(project_number(summary, "more_paths") + 1));
    }
    json_decref(item);
}

static void add_change(json_t *summary, const struct change *change,
                       const struct summary_options *options)
{
    const struct state *const before = &change->before;
    const struct state *const after = &change->after;
    if (!change_is_left_out(change)) {
        const char *const key = before->mode == 0  ? "added"
                                : after->mode == 0 ? "removed"
                                                   : "changed";
        add_to_list(summary, key, value_of_text(change->path), options);
    }
    const enum omission reason =
        before->omission > after->omission ? before->omission : after->omission;
    if (reason != OMISSION_NONE) {
        add_to_list(summary, "not_kept",
                    json_pack("{s:o,s:s}", "path", value_of_text(change->path), "reason",
                              omission_names[reason]),
                    options);
    }
    if (autorun_is_affected(change)) {
        add_to_list(summary, "runs_unasked", value_of_text(change->path), options);
    }
}

static struct line_counts count_lines(const struct step *step)
{
    struct line_counts counts = {0};
    sqlite3_stmt *const saved =
        store_query("SELECT lines_added, lines_removed FROM steps WHERE step = ? AND"
                    " lines_added NOT NULL",
                    "i", step->number);
    if (store_next(saved)) {
        return (struct line_counts){(uint64_t)sqlite3_column_int64(saved, 0),
                                    (uint64_t)sqlite3_column_int64(saved, 1)};
    }
    for (sqlite3_stmt *const rows = steps_changes(step->number); store_next(rows);) {
        const struct change change = store_change(rows);
        patch_count_lines(&change, &counts);
    }
    unsaved = unsaved != NULL ? unsaved : json_array();
    json_array_append_new(unsaved,
                          json_pack("[I,I,I,I]", (json_int_t)step->number, (json_int_t)step->last,
                                    (json_int_t)counts.added, (json_int_t)counts.removed));
    return counts;
}

void summary_save_counts(void)
{
    if (unsaved != NULL && store_problem() == NULL && store_lock(0)) {
        store_begin();
        for (size_t index = 0; index < json_array_size(unsaved); index++) {
            json_int_t numbers[4] = {0};
            json_unpack(json_array_get(unsaved, index), "[I,I,I,I]", &numbers[0], &numbers[1],
                        &numbers[2], &numbers[3]);
            STORE_RUN("UPDATE steps SET lines_added = ?3, lines_removed = ?4 WHERE step = ?1 AND"
                      " coalesce(last_step, step) = ?2",
                      "iiii", (int64_t)numbers[0], (int64_t)numbers[1], (int64_t)numbers[2],
                      (int64_t)numbers[3]);
        }
        /* They can be counted again, so a failure is no problem. */
        store_commit();
        store_close();
        store_unlock();
    }
}

static const char *note_on(const struct step *step)
{
    if (step->owner == OWNER_UNKNOWN) {
        return "Sonbal cannot tell whose change this was: it may overlap with the user's own work";
    }
    return json_object_get(step->details, "overlapped") != NULL
               ? "Sonbal cannot tell whose change this was: several commands overlapped"
               : NULL;
}

json_t *summary_of_step(const struct step *step, const struct summary_options *options)
{
    json_t *const summary = json_pack("{s:I,s:s}", "step", (json_int_t)step->number, "time",
                                      timestamp_format(step->time).text);
    json_object_update(summary, step->details);
    json_object_update_new(summary,
                           json_pack("{s:s,s:[],s:[],s:[]}", "owner", owner_names[step->owner],
                                     "added", "changed", "removed"));
    bool shows_some = false;
    struct strings repositories = {0};
    for (sqlite3_stmt *const rows = steps_changes(step->number); store_next(rows);) {
        const struct change change = store_change(rows);
        const bool is_hidden =
            change.before.omission == OMISSION_HIDDEN || change.after.omission == OMISSION_HIDDEN;
        if ((options->paths != NULL && !selection_has_path(options->paths, change.path)) ||
            (options->for_client && (is_hidden || coverage_is_hidden(change.path)))) {
            continue;
        }
        shows_some = true;
        if (options->for_client && git_is_inner(change.path)) {
            char *const folder = git_folder_of(change.path);
            if (repositories.count < options->paths_max) {
                strings_add_once(&repositories, folder);
            }
            free(folder);
        } else if (change_is_left_out(&change) ||
                   !summary_change_is_implied(&change, step->number, step->number)) {
            add_change(summary, &change, options);
        }
    }
    for (size_t index = 0; index < repositories.count; index++) {
        json_array_append_new(json_object_get(summary, "changed"),
                              value_of_text(repositories.items[index]));
    }
    strings_free(&repositories);
    if (!options->for_client) {
        const struct line_counts lines = count_lines(step);
        json_object_set_new(summary, "lines_added", json_integer((json_int_t)lines.added));
        json_object_set_new(summary, "lines_removed", json_integer((json_int_t)lines.removed));
    }
    if (step->last != step->number) {
        json_object_set_new(summary, "merged_through", json_integer(step->last));
    }
    json_object_set_new(summary, "note", value_of_text(note_on(step)));
    if (!shows_some && options->for_client) {
        json_decref(summary);
        return NULL;
    }
    return summary;
}

char *summary_title(const json_t *summary)
{
    struct buffer title = {0};
    const json_t *const argv = json_object_get(summary, "argv");
    const json_t *const undid = json_object_get(summary, "undid");
    buffer_append_text(&title, value_member(summary, "source", "?"));
    const char *const option = value_text(json_array_get(argv, 1));
    const bool is_line = json_array_size(argv) == 3 && option != NULL &&
                         strcmp(option, "-c") == 0 &&
                         value_member_is(summary, "source", "run_command");
    for (size_t index = is_line ? 2 : 0; index < json_array_size(argv); index++) {
        const char *const word = value_text(json_array_get(argv, index));
        buffer_append_text(&title, index == 0 || is_line ? ": " : " ");
        (is_line ? buffer_append_text : quote_word)(&title, word != NULL ? word : "");
    }
    if (undid != NULL) {
        const long long first = project_number(undid, "first");
        const long long last = project_number(undid, "last");
        buffer_printf(&title, first == last ? " of step %lld" : " of steps %lld to %lld", first,
                      last);
    }
    if (json_object_get(summary, "merged_through") != NULL) {
        buffer_printf(&title, ", merged with the steps up to %lld",
                      (long long)project_number(summary, "merged_through"));
    }
    return buffer_finish(&title);
}
