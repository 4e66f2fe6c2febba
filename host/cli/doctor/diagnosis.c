#include "host/cli/doctor/diagnosis.h"

#include "host/base/json/value.h"
#include "host/base/text/terminal.h"

#include <string.h>

static const char *const verdict_names[] = {
    [SONBAL_CHECK_OK] = "ok",
    [SONBAL_CHECK_WARNING] = "warning",
    [SONBAL_CHECK_FAILED] = "failed",
};

static void print_line(const char *label, const char *step, const char *text)
{
    terminal_say(TONE_PLAIN, "%-8s %s: %s", label, step, text);
}

void diagnosis_report(struct diagnosis *diagnosis, const char *step, enum sonbal_verdict verdict,
                      const char *cure, const char *format, ...)
{
    struct buffer detail = {0};
    BUFFER_FORMAT_ARGUMENTS(&detail, format);
    diagnosis->failed = diagnosis->failed || verdict == SONBAL_CHECK_FAILED;
    if (diagnosis->steps != NULL) {
        json_array_append_new(diagnosis->steps,
                              json_pack("{s:o,s:s,s:o,s:o*}", "name", value_of_text(step), "status",
                                        verdict_names[verdict], "detail",
                                        value_of_text(buffer_text(&detail)), "cure",
                                        value_of_text(cure)));
    } else {
        print_line(verdict_names[verdict], step, buffer_text(&detail));
        if (cure != NULL) {
            print_line("", "cure", cure);
        }
    }
    buffer_free(&detail);
}

void diagnosis_report_problem(struct diagnosis *diagnosis, const char *step, const char *problem)
{
    const char *cure = NULL;
    for (const char *next = problem; (next = strstr(next, "; ")) != NULL; next++) {
        cure = next;
    }
    diagnosis_report(diagnosis, step, SONBAL_CHECK_FAILED, cure != NULL ? cure + 2 : NULL, "%.*s",
                     (int)(cure != NULL ? (size_t)(cure - problem) : strlen(problem)), problem);
}
