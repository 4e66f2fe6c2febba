/* sonbal-history: carries out one request about a project's history, and exits. */
#include "helpers/history/actions.h"
#include "helpers/history/checkpoint.h"
#include "helpers/history/running.h"
#include "helpers/history/store.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/layers/history/helper.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/system/system.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { REQUEST_BYTES_MAX = 16 * 1024 * 1024 };

static const struct action {
    const char *name;
    int (*run)(const json_t *request);
    bool is_for_client; /* Its request is on standard input, and its result holds any problem. */
} actions[] = {
    {"prepare", action_prepare, false},
    {"clear", action_clear, false},
    {"history", action_history, false},
    {"diff", action_diff, false},
    {"undo", action_undo, false},
    {"list_changes", action_list_changes, true},
    {"undo_changes", action_undo_changes, true},
};

static int run(const struct action *action)
{
    struct buffer text = {0};
    /* It is in a session of its own, which Ctrl-C does not reach. */
    system_signal_when_orphaned(SIGKILL);
    io_read_all(action->is_for_client ? STDIN_FILENO : HELPER_REQUEST_DESCRIPTOR, REQUEST_BYTES_MAX,
                &text);
    json_t *const request = json_loads(buffer_text(&text), 0, NULL);
    buffer_free(&text);
    if (json_object_get(request, "project") == NULL) {
        log_error("this program is a part of sonbal; run `sonbal %s`", action->name);
        return EXIT_FAILURE;
    }
    checkpoint_prepare(json_object_get(request, "project"), action->run != action_history);
    int status = action->run(request);
    if (store_problem() != NULL && !action->is_for_client) {
        log_error("%s", store_problem());
        status = EXIT_FAILURE;
    }
    /* An undo that could not be recorded stays on the list, for the next checkpoint to find. */
    if (json_array_size(running_own()) == 0) {
        running_leave();
    }
    store_close();
    json_decref(request);
    return terminal_finish() ? status : EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    json_set_alloc_funcs(memory_allocate, free);
    system_hide_process();
    for (size_t index = 0; count == 2 && index < COUNT_OF(actions); index++) {
        if (strcmp(arguments[1], actions[index].name) == 0) {
            return run(&actions[index]);
        }
    }
    log_error("this program is a part of sonbal; run `sonbal history`");
    return EXIT_FAILURE;
}
