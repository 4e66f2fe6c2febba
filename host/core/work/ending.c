#include "host/core/work/ending.h"

#include "host/core/work/limits.h"
#include "host/core/work/workspace.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char *const stage_names[] = {
    [LAUNCH_CWD] = "cwd",
    [LAUNCH_RESOLVE] = "resolve",
    [LAUNCH_FORK] = "fork",
    [LAUNCH_EXEC] = "exec",
};

/* The cure for a name that only a shell would understand, or NULL. */
static const char *shell_cure(const char *name)
{
    static const char *const built_in[] = {"source", ".", "export", "set", "command", "type"};
    if (strcmp(name, "cd") == 0) {
        return "name the folder in cwd";
    }
    if (name[strcspn(name, "=/ ")] == '=') {
        return "set variables with [\"env\", \"NAME=value\", \"program\"]";
    }
    if (name[0] == '~' || name[0] == '$') {
        return "write the path in full";
    }
    for (size_t index = 0; index < COUNT_OF(built_in); index++) {
        if (strcmp(name, built_in[index]) == 0) {
            return "join it to the command that needs it";
        }
    }
    return strpbrk(name, " |;") != NULL ? "give each word by itself" : NULL;
}

/* A search that failed, as for want of memory, does not show that. */
static bool is_missing(const struct ending *ending)
{
    return ending->stage == LAUNCH_RESOLVE && ending->code != EACCES &&
           error_is_out_of_reach(ending->code);
}

static char *explain_missing(const struct work *work)
{
    const char *const name = work->arguments.items[0];
    const char *const folders = environment_value(work->environment.items, "PATH");
    const char *const cure = shell_cure(name);
    if (cure != NULL) {
        return text_format("no program is named \"%.200s\" (PATH is %s); there is no shell, so "
                           "%s, or %s",
                           name, folders, cure,
                           workspace_locked() != NULL ? "write a script and run it"
                                                      : "run [\"sh\", \"-c\", \"...\"]");
    }
    if (work->options.resolution == RESOLUTION_EXACT_PATH || strchr(name, '/') != NULL) {
        return text_format("\"%.200s\" was not found: %s; check the path, which counts from cwd "
                           "and is not looked up in PATH (%s)",
                           name, strerror(work->ending.code), folders);
    }
    return text_format(
        "\"%.200s\" is not in PATH (%s); give its path (./NAME in the working folder), "
        "install it, or have the operator add its folder to \"path\" in sonbal.json",
        name, folders);
}

static char *explain_launch(const struct work *work)
{
    const struct ending *const ending = &work->ending;
    const char *const name = work->arguments.items[0];
    if (ending->stage == LAUNCH_CWD) {
        return text_format(
            "cannot enter the working folder \"%.200s\": %s; give a cwd %s inside the workspace",
            work->cwd != NULL ? work->cwd : ".", strerror(ending->code),
            ending->code == EACCES ? "that the server's user may enter," : "that exists");
    }
    if (ending->stage == LAUNCH_FORK) {
        return text_format("cannot make a process: %s; let other work end and try again",
                           strerror(ending->code));
    }
    if (is_missing(ending)) {
        return explain_missing(work);
    }
    const char *const cure =
        ending->code == ENOENT ? "its interpreter is missing, so check its #! line (also for CRLF)"
        : ending->code == ENOEXEC
            ? "start it with #! and no byte order mark, or run it through its interpreter"
        : ending->code == EACCES ? "make it executable, or run it through its interpreter"
        : ending->code == E2BIG  ? "pass long text through stdin"
                                 : "check the file and try again";
    return text_format("cannot run \"%.200s\": %s; %s", name, strerror(ending->code), cure);
}

static struct result launch_failure(const struct work *work)
{
    struct result result = result_make("launch_failed");
    char *const message = explain_launch(work);
    result_set_text(&result, "launch_stage", stage_names[work->ending.stage]);
    result_set_text(&result, "message", message);
    result_say(&result, "launch_failed: %s", message);
    free(message);
    return result;
}

static struct result signaled(const struct ending *ending)
{
    const char *const known = system_signal_name(ending->code);
    char *const name =
        known != NULL ? text_format("SIG%s", known) : text_format("SIG%d", ending->code);
    struct result result = result_make("signaled");
    result_set_text(&result, "signal", name);
    result_say(&result, "signaled: ended by %s after %" PRIu64 " ms", name, ending->duration_ms);
    free(name);
    return result;
}

static struct result describe_ending(const struct work *work)
{
    const struct ending *const ending = &work->ending;
    struct result result = {0};
    switch (ending->kind) {
    case ENDING_EXITED:
        result = result_make("exited");
        result_set_number(&result, "exit_code", (uint64_t)ending->code);
        result_say(&result, "exited with code %d after %" PRIu64 " ms", ending->code,
                   ending->duration_ms);
        return result;
    case ENDING_SIGNALED:
        return signaled(ending);
    case ENDING_TIMED_OUT:
    case ENDING_CANCELLED: {
        const char *const status = ending->kind == ENDING_TIMED_OUT ? "timed_out" : "cancelled";
        result = result_make(status);
        result_say(&result, "%s after %" PRIu64 " ms", status, ending->duration_ms);
        return result;
    }
    case ENDING_LAUNCH_FAILED:
        return launch_failure(work);
    case ENDING_OUTSIDE_ROOT:
        return result_error("outside_workspace",
                            "cwd \"%.200s\" is outside the workspace %s; use a folder inside it%s",
                            work->cwd != NULL ? work->cwd : ".", work->root,
                            workspace_locked() != NULL ? "" : ", or take a token for another root");
    case ENDING_ROOT_REPLACED:
        return result_error("stale_workspace_token",
                            "%s was moved, removed or replaced after this token was issued; call "
                            "rotate_workspace_token for a new token",
                            work->root);
    case ENDING_SANDBOX_FAILED:
        return result_error("sandbox_unavailable", "%s", ending->detail);
    case ENDING_KEEPER_LOST:
        return result_error("execution_failed",
                            "the process that supervised this command was killed or stopped, so "
                            "all of the command was ended; check what it had done before you run "
                            "it again, and do not signal its parent");
    case ENDING_CLEANUP_INCOMPLETE:
        break;
    }
    return result_error("cleanup_incomplete",
                        "a process of this command cannot be killed (it may wait on a disk, or be "
                        "another user's), and holds its work slot until it is gone; tell the user");
}

struct result ending_result(const struct work *work)
{
    if (work->state == WORK_REFUSED) {
        return result_error(work->refusal, "%s", work->message);
    }
    struct result result = describe_ending(work);
    if (!work_was_refused(work)) {
        result_set_number(&result, "duration_ms", work->ending.duration_ms);
        result_set_number(&result, "descendants_killed", work->ending.descendants_killed);
        limits_set_usage(work, &result);
    }
    return result;
}

int ending_exit_status(const struct work *work)
{
    const struct ending *const ending = &work->ending;
    if (work_was_refused(work)) {
        return STATUS_CANNOT_RUN;
    }
    switch (ending->kind) {
    case ENDING_EXITED:
        return ending->code;
    case ENDING_SIGNALED:
        return 128 + ending->code;
    case ENDING_CANCELLED:
        return 128 + SIGTERM;
    case ENDING_TIMED_OUT:
        return STATUS_TIMED_OUT;
    case ENDING_LAUNCH_FAILED:
        return is_missing(ending) ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    default:
        return STATUS_OURS;
    }
}
