/* Times a request, in turns with posix_spawn and waitpid of /bin/true:
 *
 *   stopwatch [-p MS] [-a OTHER] [-w FILE] [-b] COUNT REQUEST EXPECTED [SERVER]
 *
 * It writes REQUEST and reads as many lines back, which must hold EXPECTED. With SERVER, each turn
 * starts that program, and its start is timed too; otherwise a running server is on standard input
 * and output. Each turn's two times go to standard error, in milliseconds.
 *
 * -p pauses before each thing that is timed. -a sends OTHER at every second turn. -w makes the
 * floor a write of 4 KiB, its fsync and a rename to FILE. -b sends each request straight after
 * three untimed ones, so that the server has no time to prepare for it. */
#include "runtime/base/io.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { REPLY_BYTES = 1024 * 1024 };

static const char *request;
static const char *expected;
static const char *written_file;
static char **environment;

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static pid_t start(char *program, const posix_spawn_file_actions_t *actions)
{
    char *const arguments[] = {program, NULL};
    pid_t pid = 0;
    if (posix_spawn(&pid, program, actions, NULL, arguments, environment) != 0) {
        errx(EXIT_FAILURE, "cannot start %s", program);
    }
    return pid;
}

static void finish(pid_t pid)
{
    int status = 0;
    if (waitpid(pid, &status, 0) != pid || status != 0) {
        errx(EXIT_FAILURE, "a program failed");
    }
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')) != NULL; text++) {
        count++;
    }
    return count;
}

static void exchange(int to_server, int from_server)
{
    static char reply[REPLY_BYTES];
    size_t length = 0;
    if (!io_write_all(to_server, request, strlen(request))) {
        err(EXIT_FAILURE, "cannot send the request");
    }
    do {
        const ssize_t count = read(from_server, reply + length, sizeof reply - length - 1);
        if (count <= 0) {
            errx(EXIT_FAILURE, "the reply is missing or too long");
        }
        length += (size_t)count;
        reply[length] = '\0';
    } while (count_lines(reply) < count_lines(request));
    if (strstr(reply, expected) == NULL) {
        errx(EXIT_FAILURE, "an unexpected reply: %s", reply);
    }
}

static void write_file(void)
{
    static const char content[4096];
    char *const draft = text_format("%s.draft", written_file);
    const int file = open(draft, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (file < 0 || !io_write_all(file, content, sizeof content) || fsync(file) != 0 ||
        close(file) != 0 || rename(draft, written_file) != 0) {
        err(EXIT_FAILURE, "cannot write %s", draft);
    }
    free(draft);
}

static double time_floor(void)
{
    static char program[] = "/bin/true";
    const double began = now_ms();
    if (written_file != NULL) {
        write_file();
    } else {
        finish(start(program, NULL));
    }
    return now_ms() - began;
}

static double time_request(void)
{
    const double began = now_ms();
    exchange(STDOUT_FILENO, STDIN_FILENO);
    return now_ms() - began;
}

static double time_start(char *server)
{
    int input[2];
    int output[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0 ||
        posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) != 0) {
        errx(EXIT_FAILURE, "cannot make pipes");
    }
    const double began = now_ms();
    const pid_t pid = start(server, &actions);
    close(output[1]);
    exchange(input[1], output[0]);
    const double elapsed = now_ms() - began;
    close(input[1]);
    finish(pid);
    close(input[0]);
    close(output[0]);
    posix_spawn_file_actions_destroy(&actions);
    return elapsed;
}

int main(int count, char **arguments, char **variables)
{
    int pause_ms = 0;
    bool unprepared = false;
    const char *other = NULL;
    for (int option = 0; (option = getopt(count, arguments, "+p:a:w:b")) != -1;) {
        pause_ms = option == 'p' ? (int)strtol(optarg, NULL, 10) : pause_ms;
        other = option == 'a' ? optarg : other;
        written_file = option == 'w' ? optarg : written_file;
        unprepared |= option == 'b';
    }
    count -= optind - 1;
    arguments += optind - 1;
    if (count != 4 && count != 5) {
        errx(2, "usage: stopwatch [OPTION]... COUNT REQUEST EXPECTED [SERVER]");
    }
    expected = arguments[3];
    environment = variables;
    /* Written at the end, so that the reader does not wake during a turn. */
    static char times[REPLY_BYTES];
    setvbuf(stderr, times, _IOFBF, sizeof times);
    for (long turn = strtol(arguments[1], NULL, 10); turn > 0; turn--) {
        request = other != NULL && turn % 2 == 1 ? other : arguments[2];
        poll(NULL, 0, pause_ms);
        const double floor = time_floor();
        poll(NULL, 0, pause_ms);
        for (int extra = unprepared ? 3 : 0; extra > 0; extra--) {
            time_request();
        }
        fprintf(stderr, "%f %f\n", count == 5 ? time_start(arguments[4]) : time_request(), floor);
    }
    return EXIT_SUCCESS;
}
