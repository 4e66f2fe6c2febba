#include "host/layers/host_tools/git/process.h"

#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/system/spawn.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *git;

void git_use(const char *path)
{
    git = path;
}

static bool collect(int file, struct buffer *text)
{
    return text == NULL ||
           (lseek(file, 0, SEEK_SET) == 0 && io_read_all(file, GIT_OUTPUT_BYTES_MAX, text));
}

static void log_failure(const char *path)
{
    log_error("cannot run %s on the host: %s; check that it is installed, and try again", path,
              strerror(errno));
}

static int stream_file(bool is_ours, int ours)
{
    return is_ours ? ours : memfd_create("git", MFD_CLOEXEC);
}

int git_run_program(const char *path, const char *const *arguments, struct git_streams streams)
{
    struct strings command = {0};
    strings_add(&command, path);
    strings_add_all(&command, arguments);
    int files[] = {stream_file(streams.reads_our_input, STDIN_FILENO),
                   stream_file(streams.output == NULL, STDOUT_FILENO),
                   stream_file(streams.errors == NULL, STDERR_FILENO)};
    int status = -1;
    if (files[0] >= 0 && files[1] >= 0 && files[2] >= 0 &&
        (streams.reads_our_input ||
         (io_write_all(files[0], streams.input.data, streams.input.length) &&
          lseek(files[0], 0, SEEK_SET) == 0))) {
        status = spawn_and_wait((struct spawn_spec){
            .path = path,
            .arguments = command.items,
            .descriptors = {files[0], files[1], files[2]},
            .descriptor_count = COUNT_OF(files),
        });
    }
    if (status < 0 || !collect(files[1], streams.output) || !collect(files[2], streams.errors)) {
        log_failure(path);
        status = GIT_STATUS_FATAL;
    }
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        if (files[index] > STDERR_FILENO) {
            io_close(&files[index]);
        }
    }
    strings_free(&command);
    return status;
}

int git_run(const char *const *arguments, struct git_streams streams)
{
    return git_run_program(git, arguments, streams);
}

bool git_lines(const char *const *arguments, struct strings *lines)
{
    return git_lines_for_input(arguments, bytes_of_text(""), lines);
}

bool git_lines_for_input(const char *const *arguments, struct bytes input, struct strings *lines)
{
    struct buffer output = {0};
    struct buffer errors = {0};
    const int status = git_run(
        arguments, (struct git_streams){.input = input, .output = &output, .errors = &errors});
    char *rest = output.data;
    for (const char *line = NULL; (line = strsep(&rest, "\n")) != NULL && rest != NULL;) {
        strings_add(lines, line);
    }
    buffer_free(&output);
    buffer_free(&errors);
    return status == 0;
}

bool git_dialogue_start(const char *const *arguments, struct git_dialogue *dialogue)
{
    struct strings command = {0};
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    pid_t pid = 0;
    strings_add(&command, git);
    strings_add_all(&command, arguments);
    const bool started =
        pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
        spawn(&(struct spawn_spec){.path = git,
                                   .arguments = command.items,
                                   .environment = environ,
                                   .descriptors = {input[0], output[1], STDERR_FILENO},
                                   .descriptor_count = 3},
              &pid) == SPAWN_STARTED;
    if (!started) {
        log_failure(git);
        io_close(&input[1]);
        io_close(&output[0]);
    }
    *dialogue = (struct git_dialogue){started ? pid : 0, input[1], output[0]};
    io_close(&input[0]);
    io_close(&output[1]);
    strings_free(&command);
    return started;
}

static bool ends_with_empty_line(const struct buffer *reply)
{
    return strcmp(buffer_text(reply) + reply->length - size_min(reply->length, 2),
                  reply->length == 1 ? "\n" : "\n\n") == 0;
}

bool git_dialogue_ask(const struct git_dialogue *dialogue, struct bytes request,
                      struct buffer *reply)
{
    enum { READ_BYTES = 64 * 1024 };
    bool is_open = io_write_all(dialogue->input, request.data, request.length);
    while (is_open && !ends_with_empty_line(reply) && reply->length < GIT_OUTPUT_BYTES_MAX) {
        const ssize_t count = read(dialogue->output, buffer_reserve(reply, READ_BYTES), READ_BYTES);
        is_open = count > 0;
        buffer_commit(reply, is_open ? (size_t)count : 0);
    }
    return ends_with_empty_line(reply);
}

void git_dialogue_end(struct git_dialogue *dialogue)
{
    if (dialogue->pid > 0) {
        io_close(&dialogue->input);
        io_close(&dialogue->output);
        waitpid(dialogue->pid, NULL, 0);
        dialogue->pid = 0;
    }
}
