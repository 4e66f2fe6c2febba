/* `sonbal diff`. */
#include "helpers/history/actions.h"

#include "helpers/history/access.h"
#include "helpers/history/patch.h"
#include "helpers/history/selection.h"
#include "helpers/history/store.h"
#include "helpers/history/summary.h"
#include "host/base/text/terminal.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Prints one line of a patch with its control codes escaped, but for tabs. */
static void print_line(enum tone tone, struct bytes line)
{
    struct buffer safe = {0};
    for (size_t at = 0, length = 0; at < line.length; at += length + 1) {
        const char *const tab = memchr(line.data + at, '\t', line.length - at);
        length = tab != NULL ? (size_t)(tab - line.data) - at : line.length - at;
        buffer_cut(&safe, 0);
        text_append_escaped(&safe, (struct bytes){line.data + at, length}, TEXT_ESCAPE_BINARY);
        terminal_print(tone, buffer_text(&safe));
        fputs(tab != NULL ? "\t" : "", stdout);
    }
    putchar('\n');
    buffer_free(&safe);
}

static void print_for_person(struct bytes text)
{
    bool is_in_hunk = false;
    for (size_t at = 0, length = 0; at < text.length; at += length + 1) {
        const char *const line = text.data + at;
        const char *const end = memchr(line, '\n', text.length - at);
        length = end != NULL ? (size_t)(end - line) : text.length - at;
        is_in_hunk = line[0] == '@' || (is_in_hunk && strchr(" +-\\", line[0]) != NULL);
        print_line(line[0] == '#'   ? TONE_WARNING
                   : !is_in_hunk    ? TONE_STRONG
                   : line[0] == '+' ? TONE_GOOD
                   : line[0] == '-' ? TONE_BAD
                   : line[0] == ' ' ? TONE_PLAIN
                                    : TONE_FAINT,
                   (struct bytes){line, length});
    }
}

static bool print(struct patch *patch)
{
    if (patch->has_binary_data) {
        fwrite(buffer_text(&patch->text), 1, patch->text.length, stdout);
    } else {
        print_for_person(buffer_bytes(&patch->text));
    }
    buffer_cut(&patch->text, 0);
    return !ferror(stdout);
}

int action_diff(const json_t *request)
{
    struct selection selection;
    if (!access_for_reading()) {
        return EXIT_FAILURE;
    }
    char *const problem = selection_read(&selection, request);
    struct patch patch = {.has_binary_data = !isatty(STDOUT_FILENO)};
    if (problem == NULL) {
        sqlite3_stmt *const rows = steps_net_changes(selection.first.number, selection.last);
        while (print(&patch) && store_next(rows)) {
            const struct change change = store_change(rows);
            if (selection_has_path(&selection.paths, change.path)) {
                patch_add(
                    &patch, &change,
                    summary_change_is_implied(&change, selection.first.number, selection.last));
            }
        }
        patch_finish(&patch);
        print(&patch);
    } else if (store_problem() == NULL) {
        log_error("%s", problem);
    }
    const int status = problem == NULL ? EXIT_SUCCESS : EXIT_FAILURE;
    free(problem);
    buffer_free(&patch.text);
    selection_free(&selection);
    return status;
}
