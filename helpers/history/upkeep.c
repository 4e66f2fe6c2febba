/* The first checkpoint, for `sonbal init`, and `sonbal history --clear`. */
#include "helpers/history/actions.h"

#include "helpers/history/access.h"
#include "helpers/history/checkpoint.h"
#include "helpers/history/coverage.h"
#include "helpers/history/running.h"
#include "helpers/history/store.h"
#include "host/base/text/terminal.h"
#include "runtime/base/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, REDRAW_MS = 100 };

static uint64_t drawn_ms;

static void draw_bar(uint64_t percent)
{
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', (size_t)(percent * BAR_WIDTH / 100));
    fprintf(stderr, "\rSaving the project for undo [%-*s] %3" PRIu64 "%%", BAR_WIDTH, bar, percent);
    drawn_ms = io_now_ms();
}

static bool on_progress(const struct scan *scan)
{
    if (io_now_ms() - drawn_ms >= REDRAW_MS && scan->entries < scan->expected_entries) {
        draw_bar(100 * scan->entries / scan->expected_entries);
    }
    return true;
}

int action_prepare(const json_t *request)
{
    (void)request;
    struct checkpoint checkpoint = {.on_progress = isatty(STDERR_FILENO) ? on_progress : NULL};
    if (!access_lock()) {
        return EXIT_FAILURE;
    }
    if (checkpoint.on_progress != NULL) {
        draw_bar(0);
    }
    const bool taken = checkpoint_take(&checkpoint);
    if (checkpoint.on_progress != NULL) {
        draw_bar(taken ? 100 : 0);
        fputc('\n', stderr);
    }
    if (taken) {
        terminal_say(
            TONE_PLAIN,
            "Saved a checkpoint of %" PRId64 " paths. `sonbal history` lists what a client "
            "changes, and `sonbal undo` takes it back.",
            STORE_NUMBER(
                "SELECT count(*) FROM files WHERE omission = 0 AND name != CAST('.' AS BLOB)", ""));
    }
    strings_free(&checkpoint.lost);
    return taken ? EXIT_SUCCESS : EXIT_FAILURE;
}

int action_clear(const json_t *request)
{
    if (!access_lock()) {
        return EXIT_FAILURE;
    }
    /* Joining wakes the running servers, whose next call then starts a new history. */
    running_join();
    struct running running = running_survey();
    running_free(&running, true);
    if (!store_erase()) {
        return EXIT_FAILURE;
    }
    if (!json_is_true(json_object_get(request, "json"))) {
        terminal_say(TONE_PLAIN, "Cleared the history of %s.", coverage_root());
    } else {
        puts("{\"steps\": []}");
    }
    return EXIT_SUCCESS;
}
