#include "host/base/text/terminal.h"

#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { ANSWER_BYTES = 4096 };

/* The C library drops what it could not write, so a later flush succeeds and knows no cause. */
static int output_error;

bool terminal_flush(void)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && output_error == 0) {
        output_error = errno != 0 ? errno : EIO;
    }
    return output_error == 0;
}

bool terminal_finish(void)
{
    if (terminal_flush() || output_error == EPIPE) {
        return true;
    }
    log_error("cannot write the output: %s; check where it goes", strerror(output_error));
    return false;
}

void terminal_print(enum tone tone, const char *text)
{
    static const char *const codes[] = {
        [TONE_STRONG] = "1",   [TONE_FAINT] = "2", [TONE_GOOD] = "32",
        [TONE_WARNING] = "33", [TONE_BAD] = "31",
    };
    const char *const no_colour = getenv("NO_COLOR");
    struct buffer safe = {0};
    text_append_escaped(&safe, bytes_of_text(text), TEXT_ESCAPE_CONTROLS);
    if (tone != TONE_PLAIN && safe.length > 0 && (no_colour == NULL || no_colour[0] == '\0') &&
        isatty(STDOUT_FILENO)) {
        printf("\033[%sm%s\033[0m", codes[tone], buffer_text(&safe));
    } else {
        fputs(buffer_text(&safe), stdout);
    }
    buffer_free(&safe);
}

void terminal_say(enum tone tone, const char *format, ...)
{
    struct buffer line = {0};
    BUFFER_FORMAT_ARGUMENTS(&line, format);
    terminal_print(tone, buffer_text(&line));
    putchar('\n');
    terminal_flush();
    buffer_free(&line);
}

bool terminal_is_attended(void)
{
    return isatty(STDIN_FILENO);
}

bool terminal_confirm(const char *question)
{
    char line[ANSWER_BYTES] = "";
    /* Nobody can agree to what was not shown. */
    if (!terminal_flush()) {
        return false;
    }
    fprintf(stderr, "%s [y/N] ", question);
    if (fgets(line, sizeof line, stdin) == NULL) {
        fputc('\n', stderr);
        return false;
    }
    char *const answer = line + strspn(line, " \t");
    answer[strcspn(answer, " \t\r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}
