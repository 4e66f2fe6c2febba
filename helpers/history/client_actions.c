/* The work of the tools list_changes and undo_changes. */
#include "helpers/history/actions.h"

#include "helpers/history/access.h"
#include "helpers/history/checkpoint.h"
#include "helpers/history/client_diff.h"
#include "helpers/history/git.h"
#include "helpers/history/store.h"
#include "helpers/history/summary.h"
#include "helpers/history/undo.h"
#include "host/base/json/value.h"
#include "host/core/work/result.h"
#include "host/layers/history/project.h"

#include <stdio.h>
#include <stdlib.h>

enum { LISTED_PATHS_MAX = 10, STEP_PATHS_MAX = 100 };

static int print_result(struct result result)
{
    if (store_problem() != NULL) {
        result_free(&result);
        result = result_error("history_unavailable", "%s. Tell the user", store_problem());
    }
    json_t *const whole =
        json_pack("{s:O,s:o,s:b}", "fields", result.fields, "text",
                  value_of_text(buffer_text(&result.text)), "is_error", result.is_error);
    json_dumpf(whole, stdout, JSON_COMPACT);
    json_decref(whole);
    result_free(&result);
    return EXIT_SUCCESS;
}

static struct result no_such_step(const json_t *request)
{
    return result_error(
        "not_found",
        "there is no step %lld that a client made, or it was merged into an earlier "
        "one; list_changes shows the steps",
        (long long)project_number(request, "step"));
}

static struct result no_steps_yet(const json_t *request)
{
    if (project_number(request, "step") != 0) {
        return no_such_step(request);
    }
    struct result result = result_make("ok");
    result_set(&result, "steps", json_array());
    result_note(&result, "The first checkpoint is under way, so there are no steps yet.");
    return result;
}

static void say_paths(struct result *result, const char *label, const json_t *list)
{
    struct buffer line = {0};
    for (size_t index = 0; index < json_array_size(list); index++) {
        const json_t *const item = json_array_get(list, index);
        buffer_printf(&line, "%s%s", index > 0 ? ", " : "",
                      json_is_string(item) ? json_string_value(item)
                                           : value_member(item, "path", ""));
    }
    if (line.length > 0) {
        result_say(result, "  %s: %s", label, line.data);
    }
    buffer_free(&line);
}

static void say_step(struct result *result, const json_t *summary)
{
    static const char *const lists[] = {"added", "changed", "removed", "not_kept"};
    char *const title = summary_title(summary);
    result_say(result, "step %lld, %s", (long long)project_number(summary, "step"), title);
    for (size_t index = 0; index < COUNT_OF(lists); index++) {
        say_paths(result, lists[index], json_object_get(summary, lists[index]));
    }
    if (json_object_get(summary, "more_paths") != NULL) {
        result_say(result, "  and %lld more", (long long)project_number(summary, "more_paths"));
    }
    if (json_object_get(summary, "note") != NULL) {
        result_say(result, "  %s", value_member(summary, "note", ""));
    }
    free(title);
}

static size_t size_of(const json_t *value)
{
    return json_dumpb(value, NULL, 0, 0);
}

/* A step that may hold the user's work is listed without its paths' contents, and cannot be undone.
 */
static struct result list_steps(const struct strings *paths, size_t budget)
{
    struct result result = result_make("ok");
    json_t *const steps = json_array();
    const struct summary_options options = {true, LISTED_PATHS_MAX, paths};
    size_t used = 0;
    struct step step = {.number = INT64_MAX};
    int64_t number = 0;
    while (used < budget &&
           (number = STORE_NUMBER("SELECT max(step) FROM steps WHERE step < ? AND owner != ?", "ii",
                                  step.number, (int64_t)OWNER_USER)) != 0 &&
           steps_find_from(number, &step)) {
        json_t *const summary = summary_of_step(&step, &options);
        used += summary != NULL ? size_of(summary) : 0;
        json_array_insert_new(steps, 0, summary);
        json_decref(step.details);
    }
    for (size_t index = 0; index < json_array_size(steps); index++) {
        say_step(&result, json_array_get(steps, index));
    }
    if (json_array_size(steps) == 0) {
        result_say(&result, "ok: no steps");
    } else if (used >= budget) {
        result_note(&result, "Only the latest steps are listed; give path to see earlier ones.");
    }
    result_set(&result, "steps", steps);
    return result;
}

static struct result show_step(const struct selection *selection, size_t budget)
{
    struct result result = result_make("ok");
    const struct summary_options options = {true, STEP_PATHS_MAX, &selection->paths};
    json_t *const summary = summary_of_step(&selection->first, &options);
    struct buffer diff = {0};
    if (summary != NULL) {
        say_step(&result, summary);
    } else {
        result_say(&result, "ok: the step has no such path");
    }
    if (selection->first.owner != OWNER_CLIENT) {
        result_note(&result,
                    "This step may hold the user's work, so it has no diff; read the files.");
    } else if (!client_diff_append(&diff, selection, budget)) {
        result_note(&result, "The diff was cut short; give path to see one file or folder.");
    }
    result_show(&result, buffer_bytes(&diff));
    result_set(&result, "steps", json_pack("[o*]", summary));
    result_set_text(&result, "diff", buffer_text(&diff));
    buffer_free(&diff);
    return result;
}

int action_list_changes(const json_t *request)
{
    /* The rest of the budget is for escapes, and for what surrounds the steps or the diff. */
    const size_t budget = (size_t)project_number(request, "budget") / 3 * 2;
    const bool is_current = store_lock(0);
    if (!is_current && store_problem() == NULL &&
        (!store_exists() || !store_open() || store_meta("complete") == 0)) {
        store_close();
        return print_result(no_steps_yet(request));
    }
    store_open();
    store_unlock();
    store_begin();
    checkpoint_follow_hidden_links();
    struct selection selection;
    char *const problem = selection_read(&selection, request);
    struct result result;
    if (project_number(request, "step") == 0) {
        result = list_steps(&selection.paths, budget);
    } else if (problem != NULL || selection.first.owner == OWNER_USER) {
        result = no_such_step(request);
    } else {
        result = show_step(&selection, budget);
    }
    if (!is_current) {
        result_note(&result,
                    "A checkpoint is under way, so the latest step may be missing; call again.");
    }
    free(problem);
    selection_free(&selection);

    return print_result(result);
}

/* Sets `paths` to the first few of two lists. As in a step, a .git stands for all that is in it. */
static void set_paths(struct result *result, const json_t *first, const json_t *second)
{
    json_t *const names = json_object();
    json_t *const paths = json_array();
    for (size_t index = 0; index < json_array_size(first) + json_array_size(second); index++) {
        const char *const path =
            json_string_value(index < json_array_size(first)
                                  ? json_array_get(first, index)
                                  : json_array_get(second, index - json_array_size(first)));
        char *const name = git_is_inner(path) ? git_folder_of(path) : memory_copy_text(path);
        if (json_object_get(names, name) == NULL && json_array_size(paths) < STEP_PATHS_MAX) {
            json_array_append_new(paths, json_string(name));
        }
        json_object_set_new(names, name, json_true());
        free(name);
    }
    say_paths(result, "paths", paths);
    result_set(result, "paths", paths);
    if (json_object_size(names) > STEP_PATHS_MAX) {
        result_note(result, "%zu more paths are not listed.",
                    json_object_size(names) - STEP_PATHS_MAX);
    }
    json_decref(names);
}

static void note_left(struct result *result, const json_t *list)
{
    for (size_t index = 0; index < size_min(json_array_size(list), LISTED_PATHS_MAX); index++) {
        const json_t *const item = json_array_get(list, index);
        result_note(result, "%s was left as it is: %s.", value_member(item, "path", ""),
                    value_member(item, "why", ""));
    }
    if (json_array_size(list) > LISTED_PATHS_MAX) {
        result_note(result, "So were %zu more paths.", json_array_size(list) - LISTED_PATHS_MAX);
    }
}

static struct result undo_step(const struct selection *selection)
{
    json_t *const report = undo_run(selection, (struct undo_options){.for_client = true});
    const long long number = selection->first.number;
    const int64_t own = project_number(report, "step");
    struct result result;
    if (value_member_is(report, "status", "conflict")) {
        result = result_error("conflict",
                              "some paths have changed since step %lld, or would get back lines "
                              "that the user has removed, so nothing was changed; undo "
                              "the later steps first, edit the files, or ask the user",
                              number);
        set_paths(&result, json_object_get(report, "conflicts"), NULL);
    } else {
        result =
            value_member_is(report, "status", "ok")
                ? result_make("ok")
                : result_error("write_failed", "some paths could not be restored; tell the user");
        if (own != 0) {
            result_set_number(&result, "step", (uint64_t)own);
            result_say(&result, "undid step %lld, as step %lld", number, (long long)own);
        } else {
            result_note(&result, "Nothing was changed, since step %lld has nothing left to undo.",
                        number);
        }
        set_paths(&result, json_object_get(report, "restored"), json_object_get(report, "removed"));
        note_left(&result, json_object_get(report, "skipped"));
        note_left(&result, json_object_get(report, "failed"));
    }
    json_decref(report);
    return result;
}

int action_undo_changes(const json_t *request)
{
    struct selection selection;
    access_for_writing();
    char *const problem = selection_read(&selection, request);
    struct result result;
    if (problem != NULL || selection.first.owner == OWNER_USER) {
        result = no_such_step(request);
    } else if (selection.first.owner != OWNER_CLIENT) {
        result =
            result_error("access_denied",
                         "step %lld may hold the user's own changes, so only the user can undo "
                         "it; ask them to run `sonbal undo %lld`",
                         (long long)selection.first.number, (long long)selection.first.number);
    } else {
        result = undo_step(&selection);
    }
    free(problem);
    selection_free(&selection);
    return print_result(result);
}
