/* Checks that a client could work in a folder, by running commands as one would. */
#include "host/cli/doctor/checks.h"

#include "host/base/json/value.h"
#include "host/base/text/quote.h"
#include "host/core/work/ending.h"
#include "host/core/work/foreground.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMMAND_MS = 20 * 1000 };

static int run(const struct diagnosis *diagnosis, const char *const *arguments, bool is_own_helper,
               struct buffer *line)
{
    struct work *const work = foreground_create("doctor", arguments, COMMAND_MS);
    work->is_own_helper = is_own_helper;
    if (is_own_helper) {
        /* Outside the sandbox, a variable such as LD_PRELOAD must not name the project. */
        strings_free(&work->environment);
        strings_add(&work->environment, "LANG=C");
    }
    const int status = foreground_run(work, diagnosis->workspace, FOREGROUND_CAPTURE);
    struct result result = ending_result(work);
    const char *text = value_member(result.fields, "message", NULL);
    if (text == NULL) {
        text = buffer_text(&work->captures[status == 0 ? STREAM_OUTPUT : STREAM_ERROR].head);
    }
    if (status != 0 && text[0] == '\0') {
        text = buffer_text(&result.text);
    }
    buffer_free(line);
    if (work->ending.kind == ENDING_TIMED_OUT) {
        buffer_printf(line, "%s did not end in %d s; run it there by hand, and check that disk",
                      arguments[0], COMMAND_MS / 1000);
    } else {
        buffer_append(line, text, strcspn(text, "\n"));
    }
    result_free(&result);
    work_release(work);
    return status;
}

int check_run(const struct diagnosis *diagnosis, const char *const *arguments, struct buffer *line)
{
    return run(diagnosis, arguments, false, line);
}

int check_run_helper(const struct diagnosis *diagnosis, const char *path, struct buffer *line)
{
    return run(diagnosis, (const char *const[]){path, NULL}, true, line);
}

void check_workspace(struct diagnosis *diagnosis)
{
    char *problem = NULL;
    if (!diagnosis->core_open) {
        return;
    }
    diagnosis->workspace = workspace_open(diagnosis->folder, &problem);
    if (diagnosis->workspace == NULL) {
        diagnosis_report_problem(diagnosis, "workspace", problem);
        free(problem);
        return;
    }
    const char *const root = diagnosis->workspace->root.path;
    if (access(root, R_OK | W_OK | X_OK) == 0) {
        diagnosis_report(diagnosis, "workspace", SONBAL_CHECK_OK, NULL,
                         "%s can be read and written", root);
    } else {
        const int error = errno;
        const bool readable = access(root, R_OK | X_OK) == 0;
        diagnosis_report(
            diagnosis, "workspace", readable ? SONBAL_CHECK_WARNING : SONBAL_CHECK_FAILED,
            "share it with a group of this user's: chgrp -R GROUP, then chmod -R g+rwX",
            "%s cannot be %s by this user: %s", root, readable ? "written" : "read",
            strerror(error));
    }
    struct buffer line = {0};
    if (check_run(diagnosis, (const char *const[]){"/bin/sh", "-c", "exit 0", NULL}, &line) == 0) {
        diagnosis_report(diagnosis, "commands", SONBAL_CHECK_OK, NULL, "a command runs there");
    } else {
        diagnosis_report_problem(diagnosis, "commands", buffer_text(&line));
        diagnosis->workspace = NULL;
    }
    buffer_free(&line);
}

/* Then the line is Sonbal's message, and says nothing of git's settings. */
static bool did_not_run(int status)
{
    return status == STATUS_TIMED_OUT || status == STATUS_OURS || status == STATUS_CANNOT_RUN;
}

/* The cure is pasted into a shell, so the path is one quoted word. */
static char *safe_directory_cure(const char *path)
{
    struct buffer cure = {0};
    buffer_append_text(&cure, "as this user, run: git config --global --add safe.directory ");
    quote_for_shell(&cure, path);
    return cure.data;
}

static void check_repository(struct diagnosis *diagnosis, struct buffer *line)
{
    static const char *const find[] = {"git", "rev-parse", "--show-toplevel", NULL};
    const int status = check_run(diagnosis, find, line);
    if (status == 0) {
        diagnosis_report(diagnosis, "git repository", SONBAL_CHECK_OK, NULL, "git trusts %s",
                         buffer_text(line));
    } else if (did_not_run(status)) {
        diagnosis_report_problem(diagnosis, "git repository", buffer_text(line));
    } else if (strstr(buffer_text(line), "dubious ownership") != NULL ||
               strstr(buffer_text(line), "unsafe repository") != NULL) {
        /* git names the top of the repository, which can lie above the workspace. */
        char *const start = strchr(line->data, '\'');
        char *const end = strrchr(line->data, '\'');
        char *const top = start != end ? text_format("%.*s", (int)(end - start - 1), start + 1)
                                       : memory_copy_text(diagnosis->workspace->root.path);
        char *const cure = safe_directory_cure(top);
        diagnosis_report(diagnosis, "git repository", SONBAL_CHECK_FAILED, cure,
                         "git refuses %s, because another user owns it", top);
        free(cure);
        free(top);
    }
}

void check_git(struct diagnosis *diagnosis)
{
    static const char *const name[] = {
        "git", "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", NULL};
    if (diagnosis->workspace == NULL) {
        return;
    }
    struct buffer line = {0};
    const int status = check_run(diagnosis, name, &line);
    if (status == STATUS_NOT_FOUND) {
        diagnosis_report(diagnosis, "git", SONBAL_CHECK_WARNING,
                         "install git, or add its folder to \"path\" in sonbal.json",
                         "commands cannot find git");
    } else if (did_not_run(status)) {
        diagnosis_report_problem(diagnosis, "git identity", buffer_text(&line));
    } else if (status != 0) {
        diagnosis_report(diagnosis, "git identity", SONBAL_CHECK_WARNING,
                         "as this user, run: git config --global user.name NAME && "
                         "git config --global user.email ADDRESS",
                         "git has no user.name or no user.email, so a commit may fail");
    } else {
        const char *const text = buffer_text(&line);
        diagnosis_report(diagnosis, "git identity", SONBAL_CHECK_OK, NULL, "commits are by %.*s>",
                         (int)strcspn(text, ">"), text);
    }
    if (status != STATUS_NOT_FOUND) {
        check_repository(diagnosis, &line);
    }
    buffer_free(&line);
}
