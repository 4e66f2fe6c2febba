#include "helpers/console/commands.h"

#include "host/base/json/value.h"
#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/system/spawn.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT, ERRORS, STREAM_COUNT };
enum { TEXT_BYTES_MAX = 32 * 1024 * 1024, READ_BYTES = 64 * 1024, COMMAND_MS = 30 * 60 * 1000 };

static const char *sonbal;

void commands_use(const char *program)
{
    sonbal = program;
}

/* Reads both pipes to their ends, and drops what is past the limit, so that an undo is never cut
 * short for what it prints. Returns false if the time ran out. */
static bool collect(struct pollfd pipes[STREAM_COUNT], struct buffer texts[STREAM_COUNT])
{
    const uint64_t deadline = io_now_ms() + COMMAND_MS;
    for (uint64_t now = io_now_ms(); pipes[OUTPUT].fd >= 0 || pipes[ERRORS].fd >= 0;
         now = io_now_ms()) {
        if (now >= deadline) {
            return false;
        }
        const int ready = poll(pipes, STREAM_COUNT, (int)(deadline - now));
        for (size_t index = 0; ready > 0 && index < STREAM_COUNT; index++) {
            char piece[READ_BYTES];
            const ssize_t count =
                pipes[index].revents != 0 ? read(pipes[index].fd, piece, sizeof piece) : -1;
            if (count > 0 && texts[index].length < TEXT_BYTES_MAX) {
                buffer_append(&texts[index], piece, (size_t)count);
            } else if (count <= 0 && pipes[index].revents != 0) {
                io_close(&pipes[index].fd);
            }
        }
    }
    return true;
}

/* Returns the child's id, or -1 with errno set. */
static pid_t start(const char *const *words, struct pollfd pipes[STREAM_COUNT])
{
    struct strings command = {0};
    strings_add(&command, sonbal);
    strings_add_all(&command, words);
    struct spawn_spec spec = {
        .path = sonbal,
        .arguments = command.items,
        .environment = environ,
        .descriptors = {open("/dev/null", O_RDONLY | O_CLOEXEC), -1, -1},
        .descriptor_count = 1 + STREAM_COUNT,
    };
    bool ready = spec.descriptors[0] >= 0;
    for (size_t index = 0; index < STREAM_COUNT; index++) {
        int ends[2] = {-1, -1};
        ready = ready && pipe2(ends, O_CLOEXEC) == 0;
        pipes[index] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        spec.descriptors[1 + index] = ends[1];
    }
    pid_t child = -1;
    ready = ready && spawn(&spec, &child) == SPAWN_STARTED;
    for (size_t index = 0; index < spec.descriptor_count; index++) {
        io_close(&spec.descriptors[index]);
    }
    strings_free(&command);
    return ready ? child : -1;
}

static json_t *text_of(const struct buffer *text)
{
    struct buffer valid = {0};
    text_append_escaped(&valid, buffer_bytes(text), TEXT_ESCAPE_BINARY);
    json_t *const string = json_string(buffer_text(&valid));
    buffer_free(&valid);
    return string;
}

json_t *commands_run(const char *const *words)
{
    struct pollfd pipes[STREAM_COUNT];
    struct buffer texts[STREAM_COUNT] = {{0}};
    const pid_t child = start(words, pipes);
    int status = -1;
    if (child < 0) {
        buffer_printf(&texts[ERRORS], "cannot run %s: %s; start the console again", sonbal,
                      strerror(errno));
    } else if (!collect(pipes, texts)) {
        kill(child, SIGKILL);
        buffer_printf(&texts[ERRORS],
                      "`sonbal %s` was ended after 30 minutes; run it in a terminal", words[0]);
    }
    while (child >= 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    json_t *const reply = json_pack("{s:b,s:o,s:o,s:b}", "succeeded", status == 0, "output",
                                    text_of(&texts[OUTPUT]), "messages", text_of(&texts[ERRORS]),
                                    "cut", texts[OUTPUT].length >= TEXT_BYTES_MAX);
    for (size_t index = 0; index < STREAM_COUNT; index++) {
        io_close(&pipes[index].fd);
        buffer_free(&texts[index]);
    }
    return reply;
}
