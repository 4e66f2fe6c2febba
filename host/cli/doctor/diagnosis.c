#include "host/cli/doctor/diagnosis.h"

#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const verdict_names[] = {
    [SONBAL_CHECK_OK] = "ok",
    [SONBAL_CHECK_WARNING] = "warning",
    [SONBAL_CHECK_FAILED] = "failed",
};

static void print_line(const char *label, const char *step, const char *text)
{
    char *const row = text_format("%-8s %s: %s", label, step, text);
    struct buffer line = {0};
    text_append_escaped(&line, bytes_of_text(row), TEXT_ESCAPE_CONTROLS);
    puts(buffer_text(&line));
    terminal_flush();
    buffer_free(&line);
    free(row);
}

void diagnosis_report(struct diagnosis *diagnosis, const char *step, enum sonbal_verdict verdict,
                      const char *cure, const char *format, ...)
{
    struct buffer detail = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&detail, format, arguments);
    va_end(arguments);
    diagnosis->failed = diagnosis->failed || verdict == SONBAL_CHECK_FAILED;
    if (diagnosis->steps != NULL) {
        json_array_append_new(diagnosis->steps,
                              json_pack("{s:o,s:s,s:o,s:o*}", "name", value_of_text(step), "status",
                                        verdict_names[verdict], "detail",
                                        value_of_text(buffer_text(&detail)), "cure",
                                        cure != NULL ? value_of_text(cure) : NULL));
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
