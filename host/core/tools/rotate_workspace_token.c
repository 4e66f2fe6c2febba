#include "host/core/tools/core_tools.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/core/work/job.h"
#include "host/core/work/job_list.h"
#include "host/core/work/rotation.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { RESOLVE_MS = 10 * 1000, ARGV_BYTES_SHOWN = 2048 };

static const struct parameter root_parameter = {
    .name = "root",
    .description = "Absolute path of the project's folder.",
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = PATH_BYTES_MAX,
};

static const struct parameter operation_parameter = {
    .name = "operation_id",
    .description = "From the first call; leave it out there.",
    .minimum = 1,
    .maximum = HANDLE_BYTES_MAX,
};

/* The root is resolved off the loop, because its disk may hang. */
struct lookup {
    struct offload offload;
    struct pending pending;
    struct call *call; /* NULL once it is answered. */
    char *spelling;
    char *operation;
    char *path;
    struct file_identity identity;
    int error;
};

static struct result prepare(const struct root *root)
{
    const struct secret operation = rotation_prepare(root);
    struct result result = result_make("prepared");
    result_set_text(&result, "operation_id", operation.text);
    char *const arguments = value_dump(
        json_pack("{s:o,s:s}", "root", value_of_text(root->path), "operation_id", operation.text));
    result_note(&result,
                "prepared: nothing has changed yet. To get the token, call "
                "rotate_workspace_token again with %s",
                arguments);
    free(arguments);
    return result;
}

/* The start of a command tells which job it is. All of it, for every job, could be megabytes. */
static json_t *describe_job(const struct job *job, struct result *result)
{
    json_t *const entry = job_list_identify(job, ARGV_BYTES_SHOWN);
    struct buffer shown = {0};
    value_append(&shown, json_object_get(entry, "argv"));
    result_say(result, "still running: job_id %s %s%s", job->id.text, shown.data,
               json_object_get(entry, "truncated") != NULL ? " (cut short)" : "");
    buffer_free(&shown);
    return entry;
}

static struct result rotated(const struct workspace *workspace)
{
    struct result result = result_make("rotated");
    json_t *const jobs = json_array();
    result_set_text(&result, "workspace_token", workspace->token.text);
    result_set_text(&result, "root", workspace->root.path);
    result_set(&result, "jobs", jobs);
    result_say(&result, "rotated: %s\nworkspace_token: %s", workspace->root.path,
               workspace->token.text);
    for (const struct job *job = job_first_running(); job != NULL; job = TAILQ_NEXT(job, link)) {
        if (job->work->workspace == workspace) {
            json_array_append_new(jobs, describe_job(job, &result));
        }
    }
    return result;
}

static struct result commit(const struct root *root, const struct lookup *lookup)
{
    origin_set_current(&lookup->call->origin);
    const struct rotation rotation =
        rotation_commit(root, lookup->spelling, lookup->operation, io_now_ms());
    origin_set_current(NULL);
    switch (rotation.status) {
    case ROTATION_DONE:
        return rotated(rotation.workspace);
    case ROTATION_COOLDOWN: {
        struct result result =
            result_error("cooldown",
                         "this root was rotated less than a second ago; repeat this same call "
                         "after %" PRIu64 " ms",
                         rotation.retry_after_ms);
        result_set_number(&result, "retry_after_ms", rotation.retry_after_ms);
        return result;
    }
    case ROTATION_FULL:
        return result_error("capacity_exceeded",
                            "%d roots have live work; let some of it end, and repeat this call",
                            WORKSPACES_MAX);
    case ROTATION_STALE:
        break;
    }
    return result_error("stale_operation",
                        "this operation_id is not for this root, or someone has rotated since it "
                        "was prepared; call again without it, unless another client works there");
}

static struct result answer(const struct lookup *lookup)
{
    /* A folder that is not allowed gets the same answer whether or not it exists. */
    char *const problem = workspace_check_root(lookup->path);
    if (problem == NULL && lookup->error != 0) {
        return result_error("invalid_root", "%s: %s; give the path of a folder that %s",
                            lookup->spelling, strerror(lookup->error),
                            lookup->error == EACCES ? "the server's user may enter" : "exists");
    }
    const struct root root = {lookup->path, lookup->identity};
    const struct result result = problem != NULL ? result_error("root_not_allowed", "%s", problem)
                                 : lookup->operation != NULL ? commit(&root, lookup)
                                                             : prepare(&root);
    free(problem);
    return result;
}

static void resolve(struct offload *offload)
{
    struct lookup *const lookup = CONTAINER_OF(offload, struct lookup, offload);
    lookup->path = root_resolve(lookup->spelling, &lookup->identity);
    if (lookup->path == NULL) {
        lookup->error = errno;
        lookup->path = path_resolve_partly(lookup->spelling);
    }
}

static void finish(struct lookup *lookup, struct result result)
{
    struct call *const call = lookup->call;
    lookup->call = NULL;
    call_finish(call, result);
}

static void on_resolved(struct offload *offload, bool timed_out)
{
    struct lookup *const lookup = CONTAINER_OF(offload, struct lookup, offload);
    if (lookup->call != NULL) {
        finish(lookup, timed_out ? result_error("invalid_root",
                                                "%s did not answer in 10 s; have the user check "
                                                "its disk or mount",
                                                lookup->spelling)
                                 : answer(lookup));
    }
}

static void release(struct offload *offload)
{
    struct lookup *const lookup = CONTAINER_OF(offload, struct lookup, offload);
    free(lookup->spelling);
    free(lookup->operation);
    free(lookup->path);
    free(lookup);
}

static void cancel(struct pending *pending)
{
    finish(CONTAINER_OF(pending, struct lookup, pending), result_make("cancelled"));
}

static void handle(struct call *call)
{
    char *const spelling = folders_expand(call_text(call, &root_parameter));
    if (spelling[0] != '/') {
        call_finish(call, result_error("invalid_root",
                                       "\"%s\" is not an absolute path; start it with /, and see "
                                       "ping for the roots",
                                       spelling));
        free(spelling);
        return;
    }
    const char *const operation = call_text(call, &operation_parameter);
    struct lookup *const lookup = memory_allocate(sizeof *lookup);
    *lookup = (struct lookup){
        .offload = {.run = resolve, .done = on_resolved, .release = release},
        .pending = {cancel},
        .call = call,
        .spelling = spelling,
        .operation = operation != NULL ? memory_copy_text(operation) : NULL,
    };
    call_defer(call, &lookup->pending);
    if (!offload_start(&lookup->offload, RESOLVE_MS)) {
        finish(lookup, result_error("capacity_exceeded",
                                    "too many paths are waiting for a disk; try again shortly"));
        release(&lookup->offload);
    }
}

static const struct field fields[] = {
    {"operation_id", .type = FIELD_TEXT},
    {"workspace_token", .type = FIELD_TEXT},
    {"root", .type = FIELD_TEXT},
    {"jobs", .type = FIELD_OBJECT, .is_list = true},
    {"retry_after_ms", .type = FIELD_INTEGER},
    {0},
};

const struct tool tool_rotate_workspace_token = {
    .name = "rotate_workspace_token",
    .title = "Take a workspace token",
    .description =
        "Gets the workspace_token that commands and file reads need. Call it twice: with root "
        "alone, which answers prepared and an operation_id, then with both, which answers rotated, "
        "the token and any jobs still running there. Do this once, and keep the token: it lasts "
        "until the next rotation of that root or a restart, and rotating makes every older token "
        "stale, also another conversation's.",
    .locked_description =
        "Not needed here, unless the user wants another conversation shut out, or the workspace "
        "taken back from one. Call it twice: with root alone, which answers prepared and an "
        "operation_id, "
        "then with both, which answers rotated, the token and any jobs still running. From then on "
        "every call needs that token, and older ones are stale.",
    .effect = TOOL_ADDS,
    .parameters = (const struct parameter *const[]){&root_parameter, &operation_parameter, NULL},
    .fields = fields,
    .handle = handle,
};
