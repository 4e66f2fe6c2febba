#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/quote.h"
#include "host/base/text/terminal.h"
#include "host/base/text/timestamp.h"
#include "host/cli/arguments/project.h"
#include "host/layers/events/journal.h"
#include "host/layers/host_tools/shim/shim.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FOLLOW_MS = 100 };

static const struct command_option options[] = {
    {.name = "json", .help = "print the lines as they are stored"},
    {.name = "follow", .help = "go on printing events as they happen"},
    {"cwd", "DIR", "only the events of the project in DIR", false},
    {"since", "TIME", "only from TIME on, such as 2h, yesterday or 2026-03-02 09:00", false},
    {0},
};

/* Which events to print, and how. */
struct view {
    bool as_json;
    char *project;          /* NULL for every project. */
    struct timestamp since; /* Empty for all times. */
};

/* A token can be for a folder above the project, and then the work's cwd tells where it ran. */
static bool is_in_project(const json_t *event, const char *project)
{
    const char *const root = value_member(event, "root", NULL);
    const char *const cwd = value_member(event, "cwd", ".");
    if (root == NULL || root[0] != '/') {
        return false;
    }
    const char *const below = text_starts_with(cwd, "./") ? cwd + 2 : cwd;
    char *const folder = cwd[0] == '/' ? memory_copy_text(cwd)
                                       : text_format("%s/%s", root[1] != '\0' ? root : "", below);
    const bool inside =
        path_beneath(project, root) != NULL || path_beneath(project, folder) != NULL;
    free(folder);
    return inside;
}

static bool is_wanted(const json_t *event, const struct view *view)
{
    /* Release 0.1.0 recorded doctor's probes. */
    return (view->as_json || !value_member_is(event, "tool", "doctor")) &&
           strcmp(value_member(event, "time", ""), view->since.text) >= 0 &&
           (view->project == NULL || is_in_project(event, view->project));
}

static void append_value(struct buffer *line, const json_t *value)
{
    if (json_is_string(value)) {
        quote_word(line, json_string_value(value));
    } else if (json_is_array(value)) {
        for (size_t index = 0; index < json_array_size(value); index++) {
            buffer_append_text(line, index > 0 ? " " : "");
            append_value(line, json_array_get(value, index));
        }
    } else {
        char *const text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        buffer_append_text(line, text != NULL ? text : "-");
        free(text);
    }
}

/* Takes out what goes without saying, so that the unusual stands out. */
static void abridge(json_t *event)
{
    static const char *const usual[][2] = {
        {"status", "exited"},   {"status", "ok"},        {"cwd", "."},
        {"tool", "host_tool"},  {"tool", "run_process"}, {"tool", "run_command"},
        {"connector", "stdio"},
    };
    for (size_t index = 0; index < COUNT_OF(usual); index++) {
        if (value_member_is(event, usual[index][0], usual[index][1])) {
            json_object_del(event, usual[index][0]);
        }
    }
    if (json_is_true(json_object_get(event, "sandboxed"))) {
        json_object_del(event, "sandboxed");
    }
    json_object_del(event, "v");
    json_object_del(event, "pid");
    /* A refusal's cure was for the client, and comes last. */
    const char *const reason = value_member(event, "reason", NULL);
    const char *cure = NULL;
    for (const char *next = reason; next != NULL && (next = strstr(next, "; ")) != NULL; next++) {
        cure = next;
    }
    if (cure != NULL && value_member_is(event, "event", "refusal")) {
        json_object_set_new(event, "reason", json_stringn(reason, (size_t)(cure - reason)));
    }
}

/* Events and fields that a later release adds are shown like any other. */
static void print_event(json_t *event)
{
    static const char *const leading[] = {"time", "agent", "root", "event", "argv", "path"};
    struct buffer line = {0};
    abridge(event);
    const bool stopped = value_member_is(event, "event", "refusal") ||
                         value_member_is(event, "event", "network_denied");
    for (size_t index = 0; index < COUNT_OF(leading); index++) {
        const json_t *const value = json_object_get(event, leading[index]);
        if (value != NULL) {
            buffer_append_text(&line, line.length > 0 ? "  " : "");
            append_value(&line, value);
            json_object_del(event, leading[index]);
        }
    }
    const size_t head = line.length;
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (event, key, value) {
        if (!json_is_array(value) || json_array_size(value) > 0) {
            buffer_printf(&line, "%s%s ", line.length > head ? ", " : "  (", key);
            append_value(&line, value);
        }
    }
    terminal_say(stopped ? TONE_WARNING : TONE_PLAIN, "%s%s", buffer_text(&line),
                 line.length > head ? ")" : "");
    buffer_free(&line);
}

/* Prints the lines that are left. If the file `grows`, stays in front of one that has no end yet.
 * Returns false after logging. */
static bool print_rest(FILE *file, const struct view *view, bool grows)
{
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = 0;
    while ((length = getline(&line, &capacity, file)) > 0 && !ferror(file) &&
           (!grows || line[length - 1] == '\n')) {
        json_t *const event = json_loadb(line, (size_t)length, 0, NULL);
        if (!json_is_object(event)) {
            log_warning("left out a damaged line of the event log");
        } else if (view->as_json && is_wanted(event, view)) {
            printf("%.*s\n", (int)length - (line[length - 1] == '\n'), line);
        } else if (is_wanted(event, view)) {
            print_event(event);
        }
        json_decref(event);
    }
    const bool read = !ferror(file);
    if (!read) {
        log_error("%s: cannot read all of the event log: %s; try again, and check the disk",
                  folders()->state, strerror(errno));
    }
    terminal_flush();
    fseeko(file, length > 0 ? -length : 0, SEEK_CUR);
    free(line);
    return read;
}

/* Gives NULL with errno 0 for a file that is not there. */
static FILE *open_file(unsigned age)
{
    char *const path = journal_path(age);
    FILE *const file = fopen(path, "re");
    const int error = file != NULL || errno == ENOENT ? 0 : errno;
    if (error != 0) {
        log_error("%s: cannot read the event log: %s; run this as the server's user, or name its "
                  "folder with --state-dir",
                  path, strerror(error));
    }
    free(path);
    errno = error;
    return file;
}

static bool was_rotated(FILE *file)
{
    char *const path = journal_path(0);
    struct stat named;
    struct stat held;
    const bool rotated =
        stat(path, &named) == 0 && fstat(fileno(file), &held) == 0 && named.st_ino != held.st_ino;
    free(path);
    return rotated;
}

static int follow(const struct view *view)
{
    FILE *file = NULL;
    while (terminal_flush() && (file != NULL || (file = open_file(0)) != NULL || errno == 0)) {
        const bool rotated = file != NULL && was_rotated(file);
        if (file != NULL && !print_rest(file, view, !rotated)) {
            break;
        }
        if (rotated) {
            fclose(file);
            file = NULL;
        } else if (terminal_flush()) {
            poll(NULL, 0, FOLLOW_MS);
        } else {
            break;
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    return EXIT_FAILURE;
}

static int print_log(const struct view *view, bool following)
{
    bool found = false;
    for (int age = JOURNAL_OLDER_FILES; age >= (following ? 1 : 0); age--) {
        FILE *const file = open_file((unsigned)age);
        const bool read = file != NULL ? print_rest(file, view, false) : errno == 0;
        if (file != NULL) {
            found = true;
            fclose(file);
        }
        if (!read) {
            return EXIT_FAILURE;
        }
    }
    if (!found && shim_socket_path() != NULL) {
        log_error("the event log is on the host; have the user run `sonbal log` there");
        return EXIT_FAILURE;
    }
    if (following) {
        return follow(view);
    }
    if (!found) {
        char *const path = journal_path(0);
        log_info("%s: nothing has been recorded here yet", path);
        free(path);
    }
    return terminal_flush() ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* A project's events outlast its folder. */
static char *locate(const struct invocation *invocation)
{
    char *const folder = project_named_folder(invocation);
    char *const project = io_is_missing(folder) ? path_resolve_partly(folder)
                                                : project_locate(invocation, PROJECT_HERE_OR_ABOVE);
    free(folder);
    return project;
}

static int run(const struct invocation *invocation)
{
    const char *const since = invocation_value(invocation, "since");
    struct view view = {.as_json = invocation_value(invocation, "json") != NULL};
    int64_t time_ms = 0;
    if (since != NULL && !timestamp_parse(since, &time_ms)) {
        return invocation_reject(invocation,
                                 "--since takes an age (30m, 2h, 7d), today, yesterday, or a date "
                                 "(2026-03-02, \"2026-03-02 09:00\", 2026-03-02T09:00:00Z)");
    }
    view.since = since != NULL ? timestamp_format(time_ms) : view.since;
    if (invocation_value(invocation, "cwd") != NULL &&
        (view.project = locate(invocation)) == NULL) {
        return EXIT_FAILURE;
    }
    const int status = print_log(&view, invocation_value(invocation, "follow") != NULL);
    free(view.project);
    return status;
}

const struct command command_log = {
    .name = "log",
    .summary = "show what was run, changed, refused, granted and approved",
    .options = {options},
    .run = run,
};
