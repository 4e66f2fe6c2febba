/* Checks the programs that `sonbal run` needs and plain `sonbal` does not. */
#include "host/cli/doctor/checks.h"

#include "host/base/config/helper_program.h"

#include <stdlib.h>

static void check_ripgrep(struct diagnosis *diagnosis)
{
    struct buffer line = {0};
    if (check_run(diagnosis, (const char *const[]){"rg", "--version", NULL}, &line) == 0) {
        diagnosis_report(diagnosis, "ripgrep", SONBAL_CHECK_OK, NULL, "%s", buffer_text(&line));
    } else {
        diagnosis_report(
            diagnosis, "ripgrep", SONBAL_CHECK_WARNING,
            "install the ripgrep package, or add its folder to \"path\" in sonbal.json",
            "commands cannot run rg, so searches fail under `sonbal run`: %s", buffer_text(&line));
    }
    buffer_free(&line);
}

/* Given no request, a helper ends at once with 0 or 1. A missing library gives 127. */
static bool check_helper(struct diagnosis *diagnosis, const char *name, const char *feature)
{
    char *const path = helper_program_path(name);
    struct buffer line = {0};
    const int status = check_run_helper(diagnosis, path, &line);
    const bool starts = status == EXIT_SUCCESS || status == EXIT_FAILURE;
    if (!starts) {
        diagnosis_report(diagnosis, name, SONBAL_CHECK_FAILED, "install Sonbal again",
                         "%s does not start, so %s will not work: %s", path, feature,
                         buffer_text(&line));
    }
    buffer_free(&line);
    free(path);
    return starts;
}

void check_programs(struct diagnosis *diagnosis)
{
    static const struct {
        const char *name;
        const char *feature;
    } helpers[] = {
        {"sonbal-recorder", "undo"},
        {"sonbal-history", "undo"},
        {"sonbal-console", "the console"},
    };
    if (diagnosis->workspace == NULL) {
        return;
    }
    check_ripgrep(diagnosis);
    bool all_start = true;
    for (size_t index = 0; index < COUNT_OF(helpers); index++) {
        all_start &= check_helper(diagnosis, helpers[index].name, helpers[index].feature);
    }
    if (all_start) {
        diagnosis_report(diagnosis, "helpers", SONBAL_CHECK_OK, NULL,
                         "the programs for undo and the console start");
    }
}
