#include "host/layers/history/history_tools.h"

#include "host/base/config/folders.h"
#include "host/base/config/helper_program.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/core/tools/launch.h"
#include "host/core/work/ending.h"
#include "host/layers/history/git_check.h"
#include "host/layers/history/helper.h"
#include "host/layers/history/project.h"
#include "host/layers/project/layer.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    HELPER_MS = 110 * 1000,
    BUDGET_BYTES_MAX = 1024 * 1024,
    ANSWER_BYTES_MAX = 16 * 1024 * 1024
};

struct request {
    struct work_observer observer;
    struct pending pending;
    struct call *call;
    struct work *work;
    char *token; /* A copy, since an undo starts after the call's arguments are gone. */
    struct git_check git_check; /* Only an undo's has a tool. */
    bool is_cancelled;
};

static const struct parameter shown_step = {
    .name = "step",
    .description = "Shows its diff.",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = INTEGER_MAX,
};

static const struct parameter shown_path = {
    .name = "path",

    .minimum = 1,
    .maximum = PATH_BYTES_MAX,
};

static const struct parameter undone_step = {
    .name = "step",

    .type = PARAMETER_INTEGER,
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = INTEGER_MAX,
};

static struct result read_answer(const struct work *work)
{
    if (work_was_refused(work)) {
        return ending_result(work);
    }
    const struct bytes output = buffer_bytes(&work->captures[STREAM_OUTPUT].head);
    json_t *const answer = json_loadb(output.data, output.length, 0, NULL);
    if (answer == NULL) {
        return result_error("history_unavailable",
                            HELPER_NAME " did not finish; call again, which also completes an "
                                        "undo, or tell the user");
    }
    struct result result = {.fields = json_incref(json_object_get(answer, "fields")),
                            .is_error = json_is_true(json_object_get(answer, "is_error"))};
    buffer_append_text(&result.text, value_member(answer, "text", ""));
    json_decref(answer);
    return result;
}

static void finish(struct request *request, struct result result)
{
    call_finish(request->call, result);
    work_release(request->work);
    free(request->token);
    free(request);
}

static void on_git_checked(struct git_check *check)
{
    struct request *const request = CONTAINER_OF(check, struct request, git_check);
    finish(request, read_answer(request->work));
}

static void on_settled(struct work_observer *observer)
{
    struct request *const request = CONTAINER_OF(observer, struct request, observer);
    if (request->git_check.tool != NULL) {
        git_check_end(&request->git_check);
    } else {
        finish(request, read_answer(request->work));
    }
}

static void start_helper(struct request *request)
{
    work_start(request->work, request->token, &request->observer);
}

static void on_git_check_begun(struct git_check *check, int error)
{
    struct request *const request = CONTAINER_OF(check, struct request, git_check);
    if (error != 0) {
        finish(request, result_error("history_unavailable",
                                     "cannot take a lock in %s: %s; try again, or ask the user to "
                                     "check that folder and its disk",
                                     folders()->state, strerror(error)));
    } else if (request->is_cancelled) {
        git_check_end(check);
    } else {
        start_helper(request);
    }
}

static void cancel(struct pending *pending)
{
    struct request *const request = CONTAINER_OF(pending, struct request, pending);
    request->is_cancelled = true;
    if (request->work->state != WORK_NEW) {
        work_cancel(request->work);
    }
}

void history_tools_complete(struct work *work)
{
    json_t *const request = json_loads(buffer_text(&work->input), 0, NULL);
    json_t *const project = project_describe(work->root);
    struct strings file_rules = {0};
    const uint64_t max_read_bytes = project_file_rules(&file_rules);
    json_object_set_new(project, "file_rules", project_encode_all(&file_rules));
    json_object_set_new(project, "max_read_bytes", json_integer((json_int_t)max_read_bytes));
    json_object_set_new(request, "project", project);
    buffer_cut(&work->input, 0);
    value_append(&work->input, request);
    json_decref(request);
    strings_free(&file_rules);
}

/* The path as the store spells it. */
static json_t *paths_of(const char *given)
{
    const char *path = given != NULL ? workspace_relative(workspace_locked(), given) : ".";
    while (text_starts_with(path, "./")) {
        path += strlen("./");
    }
    char *const plain = memory_copy_text(strcmp(path, ".") == 0 ? "" : path);
    for (size_t length = strlen(plain); length > 0 && plain[length - 1] == '/'; length--) {
        plain[length - 1] = '\0';
    }
    json_t *const paths = json_pack("[o]", project_encode(plain));
    free(plain);
    return paths;
}

static void start(struct call *call, uint64_t step, const char *path)
{
    if (!settings()->history.enabled) {
        call_finish(call, result_error("history_unavailable",
                                       "the user has turned the history off in sonbal.json"));
        return;
    }
    struct work *const work = work_create(call->tool->name);
    json_t *const fields =
        json_pack("{s:I,s:o,s:I}", "step", (json_int_t)step, "paths", paths_of(path), "budget",
                  (json_int_t)size_min(call_budget(call), BUDGET_BYTES_MAX));
    value_append(&work->input, fields);
    json_decref(fields);
    work->is_own_helper = true;
    work->options.resolution = RESOLUTION_EXACT_PATH;
    work->options.timeout_ms = HELPER_MS;
    work->captures[STREAM_OUTPUT].head_limit = ANSWER_BYTES_MAX;
    /* It runs outside the sandbox, where a variable such as LD_PRELOAD must not name the project.
     */
    strings_free(&work->environment);
    strings_add(&work->environment, "LANG=C");
    strings_take(&work->arguments, helper_program_path(HELPER_NAME));
    strings_add(&work->arguments, call->tool->name);
    const char *const token = call_text(call, &parameter_workspace_token);
    struct request *const request = memory_allocate(sizeof *request);
    *request = (struct request){
        .observer = {.on_settled = on_settled},
        .pending = {cancel},
        .call = call,
        .work = work,
        .token = token != NULL ? memory_copy_text(token) : NULL,
    };
    call_defer(call, &request->pending);
    if (call->tool->effect == TOOL_READS) {
        start_helper(request);
        return;
    }
    request->git_check = (struct git_check){
        .tool = call->tool->name, .on_begun = on_git_check_begun, .on_ended = on_git_checked};
    git_check_begin(&request->git_check);
}

static void handle_list(struct call *call)
{
    start(call, call_integer(call, &shown_step), call_text(call, &shown_path));
}

static void handle_undo(struct call *call)
{
    start(call, call_integer(call, &undone_step), NULL);
}

static const struct tool tool_list_changes = {
    .name = "list_changes",
    .title = "List changes",
    .description = "Lists the steps in which calls changed files.",
    .effect = TOOL_READS,
    .parameters = (const struct parameter *const[]){&parameter_workspace_token, &shown_step,
                                                    &shown_path, NULL},
    .fields = (const struct field[]){{"steps", .type = FIELD_OBJECT, .is_list = true},
                                     {"diff", .type = FIELD_TEXT},
                                     {0}},
    .handle = handle_list,
};

static const struct tool tool_undo_changes = {
    .name = "undo_changes",
    .title = "Undo a step",
    .description =
        "Puts back the files that a step of list_changes changed, unless one has changed since.",
    .effect = TOOL_DESTROYS,
    .parameters = (const struct parameter *const[]){&parameter_workspace_token, &undone_step, NULL},
    .fields = (const struct field[]){{"step", .type = FIELD_INTEGER},
                                     {"paths", .type = FIELD_TEXT, .is_list = true},
                                     {0}},
    .handle = handle_undo,
};

const struct tool *const history_tools[] = {&tool_list_changes, &tool_undo_changes, NULL};
