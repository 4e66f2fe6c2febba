/* `sonbal history`. */
#include "helpers/history/actions.h"

#include "helpers/history/access.h"
#include "helpers/history/git.h"
#include "helpers/history/store.h"
#include "helpers/history/summary.h"
#include "host/base/json/value.h"
#include "host/base/text/columns.h"
#include "host/layers/history/project.h"
#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TITLE_BYTES_MAX = 100, NAMES_MAX = 4, MARKED_NAMES_MAX = 20 };

static const struct {
    const char *key;
    char sign;
} kinds[] = {{"added", '+'}, {"changed", '~'}, {"removed", '-'}};

static void add_line(struct table *table, enum tone tone, const char *text)
{
    table_add(table, (struct row){.cells[4] = {text, tone}});
}

/* Adds a line that lists paths, or objects that each have a path and a reason. */
static void add_marks(struct table *table, enum tone tone, const char *label, const json_t *list)
{
    struct buffer line = {0};
    for (size_t index = 0; index < size_min(json_array_size(list), MARKED_NAMES_MAX); index++) {
        const json_t *const item = json_array_get(list, index);
        buffer_printf(&line, "%s%s", index > 0 ? ", " : label,
                      json_is_string(item) ? json_string_value(item)
                                           : value_member(item, "path", ""));
        if (json_is_object(item)) {
            buffer_printf(&line, " (%s)", value_member(item, "reason", ""));
        }
    }
    if (json_array_size(list) > MARKED_NAMES_MAX) {
        buffer_printf(&line, " and %zu more", json_array_size(list) - MARKED_NAMES_MAX);
    }
    if (line.length > 0) {
        add_line(table, tone, line.data);
    }
    buffer_free(&line);
}

/* The files inside .git are mentioned, but not counted. */
static void describe_paths(const json_t *summary, struct buffer *counts, struct buffer *names)
{
    size_t total = 0;
    bool has_git = false;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const json_t *const list = json_object_get(summary, kinds[kind].key);
        const size_t before = total;
        for (size_t index = 0; index < json_array_size(list); index++) {
            const char *const path = json_string_value(json_array_get(list, index));
            has_git |= git_is_inner(path);
            if (!git_is_inner(path) && total++ < NAMES_MAX) {
                buffer_printf(names, "%s%c%s", names->length > 0 ? " " : "", kinds[kind].sign,
                              path);
            }
        }
        if (total > before) {
            buffer_printf(counts, "%s%zu %s", counts->length > 0 ? ", " : "", total - before,
                          kinds[kind].key);
        }
    }
    if (total > NAMES_MAX) {
        buffer_printf(names, " and %zu more", total - NAMES_MAX);
    }
    if (has_git) {
        buffer_append_text(counts, total > 0 ? "" : ".git");
        buffer_append_text(names, total > 0 ? ", and files in .git" : "files in .git");
    }
}

static const char *describe_time(struct table *table, time_t when)
{
    const time_t now = time(NULL);
    struct tm today = {0};
    struct tm then = {0};
    char text[32] = "";
    localtime_r(&now, &today);
    localtime_r(&when, &then);
    const bool is_today = today.tm_year == then.tm_year && today.tm_yday == then.tm_yday;
    strftime(text, sizeof text, is_today ? "%H:%M:%S" : "%Y-%m-%d %H:%M", &then);
    return table_format(table, "%s", text);
}

static void add_rows(struct table *table, const struct step *step, const json_t *summary)
{
    struct buffer counts = {0};
    struct buffer names = {0};
    describe_paths(summary, &counts, &names);
    char *const title = summary_title(summary);
    const size_t shown = text_fit(bytes_of_text(title), TITLE_BYTES_MAX);
    table_add(
        table,
        (struct row){{
            {table_format(table, "%lld", (long long)step->number), TONE_STRONG},
            {describe_time(table, (time_t)(step->time / 1000)), TONE_PLAIN},
            {buffer_text(&counts), TONE_PLAIN},
            {table_format(table, "+%lld -%lld", (long long)project_number(summary, "lines_added"),
                          (long long)project_number(summary, "lines_removed")),
             TONE_PLAIN},
            {table_format(table, "%.*s%s", (int)shown, title, title[shown] != '\0' ? "..." : ""),
             step->owner == OWNER_USER ? TONE_PLAIN : TONE_STRONG},
        }});
    if (names.length > 0) {
        add_line(table, TONE_FAINT, names.data);
    }
    add_marks(table, TONE_BAD,
              "! other programs run these unasked: ", json_object_get(summary, "runs_unasked"));
    add_marks(table, TONE_WARNING, "not kept: ", json_object_get(summary, "not_kept"));
    if (json_object_get(summary, "note") != NULL) {
        add_line(table, TONE_WARNING, value_member(summary, "note", ""));
    }
    free(title);
    buffer_free(&counts);
    buffer_free(&names);
}

int action_history(const json_t *request)
{
    const bool as_json = json_is_true(json_object_get(request, "json"));
    const bool exists = store_exists();
    if (exists && !access_for_reading()) {
        return EXIT_FAILURE;
    }
    struct table table = {0};
    struct step step = {0};
    size_t count = 0;
    fputs(as_json ? "{\"steps\": [" : "", stdout);
    for (; exists && steps_find_from(step.last + 1, &step); count++) {
        json_t *const summary = summary_of_step(&step, &(struct summary_options){0});
        if (as_json) {
            fputs(count > 0 ? ",\n  " : "\n  ", stdout);
            json_dumpf(summary, stdout, JSON_ENSURE_ASCII);
        } else {
            if (count == 0) {
                table_head(&table,
                           (const char *const[]){"STEP", "TIME", "FILES", "LINES", "BY", NULL});
            }
            add_rows(&table, &step, summary);
        }
        json_decref(summary);
        json_decref(step.details);
    }
    table_print(&table);
    if (as_json) {
        puts(count > 0 ? "\n]}" : "]}");
    } else if (count == 0 && store_problem() == NULL) {
        terminal_say(TONE_PLAIN, "There are no steps yet. `sonbal run` records one for each call "
                                 "that changes files.");
    }
    if (exists && store_commit()) {
        summary_save_counts();
    }
    return EXIT_SUCCESS;
}
