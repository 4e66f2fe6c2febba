#include "host/layers/notifier/notifier.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/layers/approvals/approval.h"
#include "host/layers/host_tools/grants/program.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DISK_MS = 5000,
    RUN_MS = 5000,
    /* At most this many notifications in each period. */
    BURST_MAX = 5,
    PERIOD_MS = 10 * 1000,
    TEXT_BYTES_MAX = 400,
};

/* It lasts until both the search for the program and its run are over. */
struct notification {
    struct offload offload;
    struct execution_observer observer;
    unsigned holds;
    char *project;
    char *body;
    struct strings environment;
    char *program; /* NULL if there is none, or no desktop. */
    struct root top;
};

static struct {
    uint64_t period_start_ms;
    unsigned count;
    bool is_closed;
} state;

static void drop(struct notification *notification)
{
    if (--notification->holds == 0) {
        strings_free(&notification->environment);
        free(notification->program);
        free(notification->project);
        free(notification->body);
        free(notification);
    }
}

static bool is_own(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static bool has_value(const struct strings *environment, const char *name)
{
    const char *const value = environment_value(environment->items, name);
    return value != NULL && value[0] != '\0';
}

/* Most MCP clients start a server without the desktop's variables. The session's bus is then in its
 * usual place, unless this server was given another home than its user's. */
static bool find_desktop(struct strings *environment)
{
    if (has_value(environment, "DBUS_SESSION_BUS_ADDRESS")) {
        return true;
    }
    char *const bus = text_format("/run/user/%ju/bus", (uintmax_t)geteuid());
    const bool has_bus =
        strcmp(path_last_name(folders()->home), folders()->user) == 0 && is_own(bus);
    if (has_bus) {
        strings_take(environment, text_format("DBUS_SESSION_BUS_ADDRESS=unix:path=%s", bus));
    }
    free(bus);
    return has_bus || has_value(environment, "DISPLAY") ||
           has_value(environment, "WAYLAND_DISPLAY");
}

static void find_program(struct offload *offload)
{
    struct notification *const notification = CONTAINER_OF(offload, struct notification, offload);
    char *problem = NULL;
    char *const top = root_resolve("/", &notification->top.identity);
    notification->top.path = "/";
    /* It runs outside the sandbox, so it must be one that no command can have written. */
    if (top != NULL && find_desktop(&notification->environment)) {
        notification->program = program_find("notify-send", notification->project, &problem);
    }
    free(problem);
    free(top);
}

static void on_output(struct execution_observer *observer, enum stream stream, struct bytes data)
{
    (void)observer;
    (void)stream;
    (void)data;
}

static void on_stuck(struct execution_observer *observer, const struct ending *ending)
{
    (void)observer;
    (void)ending;
}

static void on_gone(struct execution_observer *observer, const struct ending *ending)
{
    (void)ending;
    drop(CONTAINER_OF(observer, struct notification, observer));
}

/* It is no client's work, so it takes no slot and passes no layer. */
static void on_found(struct offload *offload, bool timed_out)
{
    struct notification *const notification = CONTAINER_OF(offload, struct notification, offload);
    if (timed_out || notification->program == NULL || state.is_closed) {
        return;
    }
    struct strings arguments = {0};
    strings_add_all(&arguments,
                    (const char *const[]){notification->program, "--app-name=Sonbal", "--",
                                          "Sonbal has a question", notification->body, NULL});
    const struct task task = {
        .options = {.kind = TASK_COMMAND, .timeout_ms = RUN_MS},
        .root = notification->top,
        .cwd = ".",
        .arguments = arguments.items,
        .environment = notification->environment.items,
    };
    notification->holds +=
        execution_start(&task, bytes_of_text(""), &notification->observer) != NULL;
    strings_free(&arguments);
}

static void release(struct offload *offload)
{
    drop(CONTAINER_OF(offload, struct notification, offload));
}

/* A notification's body is markup, and notify-send also expands backslash escapes in it. */
static void append_as_text(struct buffer *body, const char *text)
{
    struct buffer safe = {0};
    text_append_escaped(&safe, (struct bytes){text, text_fit(bytes_of_text(text), TEXT_BYTES_MAX)},
                        TEXT_ESCAPE_CONTROLS);
    for (const char *byte = buffer_text(&safe); *byte != '\0'; byte++) {
        const char *const escape = *byte == '&'    ? "&amp;"
                                   : *byte == '<'  ? "&lt;"
                                   : *byte == '>'  ? "&gt;"
                                   : *byte == '\\' ? "\\\\"
                                                   : NULL;
        buffer_append(body, escape != NULL ? escape : byte, escape != NULL ? strlen(escape) : 1);
    }
    buffer_free(&safe);
}

/* Every user can see a process's arguments, so a command's own and the model's words stay out. */
static char *word_body(const json_t *question)
{
    struct buffer body = {0};
    const char *const id = value_member(question, "id", "");
    const char *const program =
        json_string_value(json_array_get(json_object_get(question, "argv"), 0));
    buffer_printf(&body, "%s: ", id);
    append_as_text(&body, value_member(question, "title", ""));
    buffer_append_text(&body, "\nProject: ");
    append_as_text(&body, value_member(question, "project", ""));
    if (program != NULL) {
        buffer_append_text(&body, "\nProgram: ");
        append_as_text(&body, program);
    }
    buffer_printf(&body, "\nRead it with `sonbal approvals`, and answer with `sonbal approve %s`.",
                  id);
    return buffer_finish(&body);
}

static void announce(const json_t *question)
{
    static const char *const passed[] = {"DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS",
                                         "XAUTHORITY", "XDG_RUNTIME_DIR"};
    if (state.count == 0 || io_now_ms() - state.period_start_ms >= PERIOD_MS) {
        state.period_start_ms = io_now_ms();
        state.count = 0;
    }
    if (state.count == BURST_MAX) {
        return;
    }
    state.count++;
    struct notification *const notification = memory_allocate(sizeof *notification);
    *notification = (struct notification){
        .offload = {.run = find_program, .done = on_found, .release = release},
        .observer = {.on_output = on_output, .on_gone = on_gone, .on_stuck = on_stuck},
        .holds = 1,
        .project = memory_copy_text(value_member(question, "project", "/")),
        .body = word_body(question),
    };
    environment_set_basics(&notification->environment);
    environment_set(&notification->environment, "PATH", "/usr/local/bin:/usr/bin:/bin");
    for (size_t index = 0; index < COUNT_OF(passed); index++) {
        environment_pass(&notification->environment, passed[index]);
    }
    offload_perform(&notification->offload, DISK_MS);
}

static void open_layer(void)
{
    if (settings()->approvals.notify) {
        approvals_announce_with(announce);
    }
}

static void close_layer(void)
{
    state.is_closed = true;
}

const struct layer notifier_layer = {.open = open_layer, .close = close_layer};
