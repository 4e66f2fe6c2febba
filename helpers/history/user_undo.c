/* `sonbal undo`. */
#include "helpers/history/actions.h"

#include "helpers/history/access.h"
#include "helpers/history/git.h"
#include "helpers/history/store.h"
#include "helpers/history/summary.h"
#include "helpers/history/undo.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/layers/history/project.h"
#include "runtime/base/log.h"

#include <stdio.h>
#include <stdlib.h>

enum { SHOWN_PATHS_MAX = 20 };

static size_t count_of(const json_t *report, const char *key)
{
    return json_array_size(json_object_get(report, key));
}

/* Unless the list `is_whole`, it is cut short, and the files inside .git are only counted. */
static void print_list(const json_t *report, const char *key, enum tone tone, const char *label,
                       bool is_whole)
{
    size_t shown = 0;
    size_t inner = 0;
    for (size_t index = 0; index < count_of(report, key); index++) {
        const json_t *const item = json_array_get(json_object_get(report, key), index);
        const char *const why = value_member(item, "why", NULL);
        const char *const path =
            why != NULL ? value_member(item, "path", "") : json_string_value(item);
        if (!is_whole && git_is_inner(path)) {
            inner++;
        } else if (is_whole || shown < SHOWN_PATHS_MAX) {
            terminal_say(tone, why != NULL ? "%-9s %s (%s)" : "%-9s %s", label, path, why);
            shown++;
        }
    }
    if (shown + inner < count_of(report, key)) {
        terminal_say(tone, "%-9s %zu more", label, count_of(report, key) - shown - inner);
    }
    if (inner > 0) {
        terminal_say(tone, "%-9s %zu in .git", label, inner);
    }
}

static void print_paths(const json_t *report, bool is_dry)
{
    print_list(report, "restored", TONE_GOOD, is_dry ? "restore" : "restored", is_dry);
    print_list(report, "removed", TONE_BAD, is_dry ? "remove" : "removed", is_dry);
    print_list(report, "skipped", TONE_WARNING, is_dry ? "skip" : "skipped", true);
    print_list(report, "settings", TONE_WARNING, "setting", true);
    print_list(report, "conflicts", TONE_WARNING, is_dry ? "conflict" : "forced", true);
    print_list(report, "set_aside", TONE_WARNING, "set aside", false);
    if (count_of(report, "settings") > 0) {
        terminal_say(TONE_WARNING, "Each `setting` is one of git's settings or hooks, Sonbal's "
                                   "policy, or a path that commands may not write. Check them.");
    }
    if (count_of(report, "set_aside") > 0) {
        terminal_say(TONE_WARNING, "What is `set aside` was too large for the history. It stays in "
                                   "the state folder for a day, so that this undo can be undone.");
    }
}

static void print_outcome(const json_t *report, const struct selection *selection, bool is_dry)
{
    char *const title = summary_title(selection->first.details);
    const long long first = selection->first.number;
    char *const steps = selection->last == first
                            ? text_format("step %lld (%.200s)", first, title)
                            : text_format("steps %lld to %lld", first, (long long)selection->last);
    const long long own = project_number(report, "step");
    if (count_of(report, "restored") + count_of(report, "removed") == 0) {
        terminal_say(TONE_PLAIN,
                     "Nothing is left to undo in %s; `sonbal history` lists the others.", steps);
    } else if (is_dry) {
        terminal_say(TONE_PLAIN, "That would undo %s. Nothing was changed.", steps);
    } else if (own != 0) {
        terminal_say(TONE_STRONG, "Undid %s%s. `sonbal undo %lld` takes that back.",
                     count_of(report, "failed") > 0 ? "part of " : "", steps, own);
    }
    if (json_is_true(json_object_get(report, "may_be_users")) && selection->last != first) {
        terminal_say(TONE_WARNING, "Those steps include changes that were not a client's.");
    }
    free(steps);
    free(title);
}

static void log_failures(const json_t *report)
{
    const bool conflicts = value_member_is(report, "status", "conflict");
    for (size_t index = 0; conflicts && index < count_of(report, "conflicts"); index++) {
        log_error("%s has changed since",
                  json_string_value(json_array_get(json_object_get(report, "conflicts"), index)));
    }
    if (conflicts) {
        log_error("nothing was changed; undo the later steps first, name other paths after --, or "
                  "add --force, which can itself be undone");
    }
    if (value_member_is(report, "status", "busy")) {
        log_error("this would replace %s, which the sandbox protects from the commands that are "
                  "running, and nothing was changed; let the client's jobs end and try again",
                  json_string_value(json_array_get(json_object_get(report, "settings"), 0)));
    }
    for (size_t index = 0; index < count_of(report, "failed"); index++) {
        const json_t *const item = json_array_get(json_object_get(report, "failed"), index);
        log_error("cannot restore %s: %s", value_member(item, "path", ""),
                  value_member(item, "why", ""));
    }
}

/* The lock is not held while the user thinks. */
static bool confirm(const struct selection *selection)
{
    const long long number = selection->first.number;
    json_t *const preview = undo_run(selection, (struct undo_options){.dry_run = true});
    bool agreed = count_of(preview, "restored") + count_of(preview, "removed") == 0;
    if (!agreed) {
        store_unlock();
        print_paths(preview, true);
        char *const warning =
            text_format("Sonbal cannot tell whose changes step %lld holds, so they "
                        "may be your own",
                        number);
        char *const question = text_format("%s. Undo them?", warning);
        agreed = terminal_is_attended() && terminal_confirm(question);
        if (!agreed) {
            log_error("%s, and nothing was changed; check them with `sonbal diff %lld`, and undo "
                      "them with `sonbal undo %lld`",
                      warning, number, number);
        }
        free(question);
        free(warning);
        agreed = agreed && access_for_writing();
    }
    json_decref(preview);
    return agreed;
}

static bool undo_selection(const json_t *request, const struct selection *selection)
{
    const struct undo_options options = {
        .force = json_is_true(json_object_get(request, "force")),
        .dry_run = json_is_true(json_object_get(request, "dry_run")),
    };
    json_t *const report = undo_run(selection, options);
    store_unlock();
    const bool is_done = value_member_is(report, "status", "ok");
    if (json_is_true(json_object_get(request, "json"))) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (is_done || options.dry_run || json_object_get(report, "step") != NULL) {
        print_paths(report, options.dry_run);
        print_outcome(report, selection, options.dry_run);
    }
    log_failures(report);
    json_decref(report);
    return is_done;
}

int action_undo(const json_t *request)
{
    if (!access_for_writing()) {
        return EXIT_FAILURE;
    }
    const bool is_bare = project_number(request, "step") == 0;
    json_t *const unfinished = is_bare && json_array_size(json_object_get(request, "paths")) == 0
                                   ? undo_unfinished()
                                   : NULL;
    struct selection selection;
    char *problem = selection_read(&selection, unfinished != NULL ? unfinished : request);
    problem = problem != NULL ? problem : selection_check_paths(&selection);
    if (problem != NULL && store_problem() == NULL) {
        log_error("%s", problem);
    } else if (unfinished != NULL) {
        log_info("finishing an undo that was interrupted");
    }
    const bool asks = is_bare && unfinished == NULL && selection.first.owner == OWNER_UNKNOWN &&
                      !json_is_true(json_object_get(request, "dry_run"));
    const bool is_done =
        problem == NULL && (!asks || confirm(&selection)) && undo_selection(request, &selection);
    free(problem);
    selection_free(&selection);
    json_decref(unfinished);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
