#include "host/layers/host_tools/git/process.h"

#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/system/spawn.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *git;

void git_use(const char *path)
{
    git = path;
}

const char *git_path(void)
{
    return git;
}

static bool collect(FILE *file, struct buffer *text)
{
    return text == NULL || (lseek(fileno(file), 0, SEEK_SET) == 0 &&
                            io_read_all(fileno(file), GIT_OUTPUT_BYTES_MAX, text));
}

int git_run_program(const char *path, const char *const *arguments, struct git_streams streams)
{
    struct strings command = {0};
    strings_add(&command, path);
    strings_add_all(&command, arguments);
    FILE *const files[] = {tmpfile(), streams.output != NULL ? tmpfile() : stdout,
                           streams.errors != NULL ? tmpfile() : stderr};
    int status = -1;
    if (files[0] != NULL && files[1] != NULL && files[2] != NULL &&
        io_write_all(fileno(files[0]), streams.input.data, streams.input.length) &&
        lseek(fileno(files[0]), 0, SEEK_SET) == 0) {
        status = spawn_and_wait((struct spawn_spec){
            .path = path,
            .arguments = command.items,
            .descriptors = {fileno(files[0]), fileno(files[1]), fileno(files[2])},
            .descriptor_count = COUNT_OF(files),
        });
    }
    if (status < 0 || !collect(files[1], streams.output) || !collect(files[2], streams.errors)) {
        log_error("cannot run %s on the host: %s; check that it is installed, and that /tmp has "
                  "room",
                  path, strerror(errno));
        status = GIT_STATUS_FATAL;
    }
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        if (files[index] != NULL && files[index] != stdout && files[index] != stderr) {
            fclose(files[index]);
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
    struct buffer output = {0};
    struct buffer errors = {0};
    const int status =
        git_run(arguments, (struct git_streams){.output = &output, .errors = &errors});
    char *rest = output.data;
    for (const char *line = NULL; (line = strsep(&rest, "\n")) != NULL && rest != NULL;) {
        strings_add(lines, line);
    }
    buffer_free(&output);
    buffer_free(&errors);
    return status == 0;
}
