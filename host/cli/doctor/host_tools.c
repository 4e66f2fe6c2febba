#include "host/base/json/value.h"
#include "host/base/text/mask.h"
#include "host/cli/doctor/checks.h"
#include "host/core/work/ending.h"
#include "host/core/work/foreground.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/grants/store.h"

#include <stdlib.h>
#include <string.h>

enum { VERSION_MS = 20 * 1000, VERSION_BYTES_MAX = 200 };

/* Most tools know the first. kubectl and its like know one of the others. */
static const char *const version_requests[][3] = {
    {"--version"}, {"version", "--client"}, {"version"}};

/* Appends the first line that it prints, and returns its status. */
static int ask_version(const struct diagnosis *diagnosis, const struct grant *grant,
                       const char *const *request, struct buffer *line)
{
    /* Some tools run what the working folder tells them to, even for their version. */
    const char *const from_the_top[] = {"/bin/sh", "-c", "cd / && exec \"$0\" \"$@\"", grant->path,
                                        NULL};
    struct work *const work = foreground_create("doctor", from_the_top, VERSION_MS);
    struct strings secrets = {0};
    work->purpose = WORK_FOR_HOST_TOOL;
    strings_add_all(&work->arguments, request);
    strings_free(&work->environment);
    program_environment(grant, diagnosis->workspace->root.path, &work->environment, &secrets);
    const int status = foreground_run(work, diagnosis->workspace, FOREGROUND_CAPTURE);
    const struct buffer *const output = &work->captures[STREAM_OUTPUT].head;
    struct mask mask = {.secrets = &secrets};
    mask_feed(&mask, buffer_bytes(output->length > 0 ? output : &work->captures[STREAM_ERROR].head),
              line);
    mask_finish(&mask, line);
    struct result result = ending_result(work);
    const char *const message = value_member(result.fields, "message", NULL);
    if (message != NULL) {
        buffer_free(line);
        buffer_append_text(line, message);
    }
    result_free(&result);
    buffer_cut(line, size_min(strcspn(buffer_text(line), "\r\n"), VERSION_BYTES_MAX));
    strings_free(&secrets);
    work_release(work);
    return status;
}

static void check_grant(struct diagnosis *diagnosis, const struct grant *grant, const char *step)
{
    char *const problem = program_check(grant->path, diagnosis->workspace->root.path);
    if (problem != NULL) {
        diagnosis_report_problem(diagnosis, step, problem);
        free(problem);
        return;
    }
    struct buffer line = {0};
    int status = 1;
    for (size_t index = 0;
         status > 0 && status < STATUS_TIMED_OUT && index < COUNT_OF(version_requests); index++) {
        buffer_free(&line);
        status = ask_version(diagnosis, grant, version_requests[index], &line);
    }
    if (status == 0) {
        diagnosis_report(diagnosis, step, SONBAL_CHECK_OK, NULL, "%s (%s, %s grant)",
                         buffer_text(&line), grant->path, grant_scope_name(grant->scope));
    } else if (status == STATUS_TIMED_OUT) {
        diagnosis_report(diagnosis, step, SONBAL_CHECK_WARNING,
                         "run it by hand, and see what it waits for", "%s gave no version in %d s",
                         grant->path, VERSION_MS / 1000);
    } else {
        diagnosis_report(
            diagnosis, step, SONBAL_CHECK_WARNING,
            status == STATUS_NOT_FOUND
                ? "check its #! line, also for CRLF, and install the programs that it runs"
                : "run it by hand, and give it any variable that it needs with `sonbal tools "
                  "add --pass-env`",
            "%s gave no version, but status %d: %s", grant->path, status, buffer_text(&line));
    }
    buffer_free(&line);
    for (size_t index = 0; index < grant->pass_env.count; index++) {
        if (getenv(grant->pass_env.items[index]) == NULL) {
            diagnosis_report(diagnosis, step, SONBAL_CHECK_WARNING,
                             "set it in the environment that the server starts with",
                             "%s is not set here", grant->pass_env.items[index]);
        }
    }
}

void check_host_tools(struct diagnosis *diagnosis)
{
    if (diagnosis->workspace == NULL) {
        return;
    }
    struct grants grants = {0};
    char *const problem = grants_in_force(diagnosis->workspace->root.path, NULL, &grants);
    if (problem != NULL) {
        diagnosis_report_problem(diagnosis, "host tools", problem);
    }
    for (size_t index = 0; index < grants.count; index++) {
        char *const step = text_format("tool %s", grants.items[index].name);
        check_grant(diagnosis, &grants.items[index], step);
        free(step);
    }
    grants_free(&grants);
    free(problem);
}
