/* Runs gh's git on the caller's repository. */
#include "host/relay/frame.h"
#include "host/shim/errands.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/system/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STATUS_FATAL = 128 };

/* Passes over a shim, which would take git to the host after all. */
static char *find_git(void)
{
    const char *const path = getenv("PATH");
    char *const folders = memory_copy_text(path != NULL ? path : "/usr/bin:/bin");
    char *rest = folders;
    char *git = NULL;
    for (const char *folder = NULL; git == NULL && (folder = strsep(&rest, ":")) != NULL;) {
        git = path_search(folder, "git");
        char *const real = git != NULL ? realpath(git, NULL) : NULL;
        if (real != NULL && text_starts_with(path_last_name(real), "sonbal")) {
            free(git);
            git = NULL;
        }
        free(real);
    }
    free(folders);
    return git;
}

static bool send_back(int socket, enum frame_kind kind, FILE *file)
{
    const bool sent = file == NULL || (lseek(fileno(file), 0, SEEK_SET) == 0 &&
                                       frame_send_file(socket, kind, fileno(file)));
    if (file != NULL) {
        fclose(file);
    }
    return sent;
}

static int run(const struct errands *errands, const struct strings *command)
{
    char *const git = find_git();
    FILE *const output = git != NULL ? tmpfile() : NULL;
    FILE *const error = output != NULL ? tmpfile() : NULL;
    int nothing = error != NULL ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    int status = -1;
    if (nothing >= 0) {
        signal(SIGPIPE, SIG_DFL);
        status = spawn_and_wait((struct spawn_plan){
            .path = git,
            .arguments = command->items,
            .descriptors = {nothing, fileno(output), fileno(error)},
            .descriptor_count = 3,
        });
        signal(SIGPIPE, SIG_IGN);
    }
    if (status < 0) {
        log_error("cannot run git for gh: %s; install git here, or name the repository with --repo",
                  strerror(errno));
    }
    io_close(&nothing);
    free(git);
    const bool sent_output = send_back(errands->socket, FRAME_OUTPUT, output);
    const bool sent = send_back(errands->socket, FRAME_ERROR, error) && sent_output;
    return !sent ? -1 : status >= 0 ? status : STATUS_FATAL;
}

/* In the sandbox .git/config cannot be changed, so a branch is checked out with no upstream. */
int errand_git(const struct errands *errands, const struct strings *arguments)
{
    const char *const verb = errands->sandboxed && arguments->count > 0 ? arguments->items[0] : "";
    if (strcmp(verb, "config") == 0 && arguments->count == 3 &&
        text_starts_with(arguments->items[1], "branch.")) {
        return 0;
    }
    struct strings command = {0};
    strings_add(&command, "git");
    for (size_t index = 0; index < arguments->count; index++) {
        const char *const word = arguments->items[index];
        const bool tracks = strcmp(verb, "checkout") == 0 && strcmp(word, "--track") == 0;
        strings_add(&command, tracks ? "--no-track" : word);
    }
    const int status = run(errands, &command);
    strings_free(&command);
    return status;
}

int errand_fetch(const struct errands *errands, const struct strings *arguments)
{
    char bundle[] = "/tmp/sonbal-bundle-XXXXXX";
    struct frame_sink sink = {.file = mkostemp(bundle, O_CLOEXEC), .room = UINT64_MAX};
    sink.error = sink.file < 0 ? errno : 0;
    int status = frame_receive_stream(errands->socket, &sink);
    if (status == 0 && sink.error != 0) {
        log_error("cannot keep what was fetched in /tmp: %s; make room there",
                  strerror(sink.error));
        status = STATUS_FATAL;
    } else if (status == 0) {
        struct strings command = {0};
        strings_add_all(&command, (const char *[]){"git", "fetch", bundle, NULL});
        strings_add_all(&command, (const char *const *)arguments->items);
        status = run(errands, &command);
        strings_free(&command);
    }
    if (sink.file >= 0) {
        unlink(bundle);
    }
    io_close(&sink.file);
    return status;
}
