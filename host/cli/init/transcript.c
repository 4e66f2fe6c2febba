#include "host/cli/init/transcript.h"

#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/core/work/foreground.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LOG_NAME "init.log"

enum {
    LOG_BYTES_MAX = 64 * 1024 * 1024,
    TAIL_BYTES = 8 * 1024,
    SHORT_LINES = 6,
    FAILURE_LINES = 10,
    LINE_BYTES_MAX = 400,
    PROGRESS_MS = 100,
};

static struct {
    int file;
    bool was_opened;
    int error; /* Why the file lacks some of the output, or 0. */
    size_t size;
    bool has_more; /* Some output was not shown. */
    struct buffer tails[STREAM_COUNT];
    uint64_t progress_ms; /* When the line of progress was last drawn, or 0. */
} transcript = {.file = -1};

/* The folder may be a stranger's, so nothing is written through a link. */
static void open_log(const struct root *root)
{
    int top = root_open(root);
    int folder = top >= 0
                     ? openat(top, PROJECT_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                     : -1;
    if (folder >= 0) {
        unlinkat(folder, LOG_NAME, 0);
        transcript.file = openat(folder, LOG_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    transcript.error = transcript.file < 0 ? errno : 0;
    transcript.was_opened = true;
    io_close(&folder);
    io_close(&top);
}

static void record(struct bytes text)
{
    transcript.size += text.length;
    if (transcript.error == 0 && transcript.size > LOG_BYTES_MAX) {
        transcript.error = EFBIG;
    } else if (transcript.error == 0 && !io_write_all(transcript.file, text.data, text.length)) {
        transcript.error = errno;
    }
}

/* Where the last `count` lines start. Empty lines at the end do not count. */
static size_t find_last_lines(const struct buffer *text, size_t count)
{
    size_t start = text->length;
    while (start > 0 && strchr("\r\n", text->data[start - 1]) != NULL) {
        start--;
    }
    while (start > 0 && (text->data[start - 1] != '\n' || --count > 0)) {
        start--;
    }
    return start;
}

static void draw_progress(const struct buffer *tail)
{
    struct winsize size = {0};
    if (io_now_ms() - transcript.progress_ms < PROGRESS_MS ||
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 8) {
        return;
    }
    const char *const line = buffer_text(tail) + find_last_lines(tail, 1);
    const size_t length = text_fit((struct bytes){line, strcspn(line, "\t\r\n")}, size.ws_col - 4U);
    printf("\r\033[K  %.*s", (int)length, line);
    terminal_flush();
    transcript.progress_ms = io_now_ms();
}

static void on_text(enum stream stream, struct bytes text)
{
    struct buffer *const tail = &transcript.tails[stream];
    if (text.length == 0) {
        return;
    }
    record(text);
    buffer_append(tail, text.data, text.length);
    if (tail->length > 2 * (size_t)TAIL_BYTES) {
        buffer_drop(tail, text_cut_after(buffer_bytes(tail), tail->length - TAIL_BYTES));
        transcript.has_more = true;
    }
    draw_progress(tail);
}

static void show_tail(enum stream stream, bool failed)
{
    struct buffer *const tail = &transcript.tails[stream];
    size_t start = find_last_lines(tail, failed ? FAILURE_LINES : SHORT_LINES);
    /* Installers report their progress on standard error, and their result on standard output. */
    if (!failed && stream != STREAM_OUTPUT && start > 0) {
        start = tail->length;
    }
    transcript.has_more = transcript.has_more || start > 0;
    for (const char *line = buffer_text(tail) + start; *line != '\0';) {
        const size_t length = strcspn(line, "\n");
        const size_t shown = text_fit((struct bytes){line, length}, LINE_BYTES_MAX);
        fprintf(stream == STREAM_OUTPUT ? stdout : stderr, "%.*s\n", (int)shown, line);
        transcript.has_more = transcript.has_more || shown < length;
        line += length + (line[length] == '\n');
    }
    terminal_flush();
    buffer_free(tail);
}

int transcript_run(struct work *work, struct workspace *workspace, const char *title)
{
    if (!transcript.was_opened) {
        open_log(&workspace->root);
    }
    if (title != NULL) {
        struct buffer heading = {0};
        terminal_say(TONE_STRONG, "%s", title);
        buffer_append_text(&heading, "== ");
        text_append_escaped(&heading, bytes_of_text(title), TEXT_ESCAPE_CONTROLS);
        buffer_append_text(&heading, "\n");
        record(buffer_bytes(&heading));
        buffer_free(&heading);
    }
    transcript.progress_ms = 0;
    const int status = foreground_run_as_text(work, workspace, on_text);
    if (transcript.progress_ms != 0) {
        fputs("\r\033[K", stdout);
    }
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        show_tail(stream, status != 0);
    }
    foreground_log_outcome(work);
    return status;
}

void transcript_finish(void)
{
    if (transcript.has_more && transcript.error != 0) {
        log_warning(PROJECT_FOLDER "/" LOG_NAME " lacks some of the output: %s",
                    strerror(transcript.error));
    } else if (transcript.has_more) {
        terminal_say(TONE_PLAIN, "The whole output is in " PROJECT_FOLDER "/" LOG_NAME);
    }
    io_close(&transcript.file);
}
