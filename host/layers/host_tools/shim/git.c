/* Runs gh's git on the caller's repository. */
#include "host/layers/host_tools/gh/helper.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "host/layers/host_tools/shim/gh_requests.h"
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

/* Returns git's exit status, or -1 with errno set. */
static int run_git(const struct strings *command, FILE *output, int error)
{
    char *const git = find_git();
    int nothing = git != NULL ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    int status = -1;
    if (nothing >= 0) {
        unsetenv(GH_REMOTES_VARIABLE);
        void (*const previous)(int) = signal(SIGPIPE, SIG_DFL);
        status = spawn_and_wait((struct spawn_spec){
            .path = git,
            .arguments = command->items,
            .descriptors = {nothing, fileno(output), error >= 0 ? error : nothing},
            .descriptor_count = 3,
        });
        signal(SIGPIPE, previous);
    }
    io_close(&nothing);
    free(git);
    return status;
}

void gh_report_remotes(void)
{
    const char *const *const questions[] = {
        (const char *[]){"git", "remote", "-v", NULL},
        (const char *[]){"git", "config", "--get-regexp", "^remote\\..*\\.gh-resolved$", NULL},
    };
    FILE *const output = tmpfile();
    int status = output != NULL ? 0 : -1;
    for (size_t index = 0; status == 0 && index < COUNT_OF(questions); index++) {
        struct strings command = {0};
        strings_add_all(&command, questions[index]);
        status = run_git(&command, output, -1);
        strings_free(&command);
    }
    struct buffer text = {0};
    const bool whole = output != NULL && lseek(fileno(output), 0, SEEK_SET) == 0 &&
                       io_read_all(fileno(output), GH_REMOTES_BYTES_MAX, &text);
    if (!whole) {
        log_warning("cannot list git's remotes for gh: %s; name the repository with --repo",
                    strerror(errno));
    }
    setenv(GH_REMOTES_VARIABLE, whole ? buffer_text(&text) : "", 1);
    buffer_free(&text);
    if (output != NULL) {
        fclose(output);
    }
}

static int run(const struct gh_requests *gh_requests, const struct strings *command)
{
    FILE *const output = tmpfile();
    FILE *const error = output != NULL ? tmpfile() : NULL;
    const int status = error != NULL ? run_git(command, output, fileno(error)) : -1;
    if (status < 0) {
        log_error("cannot run git for gh: %s; install git here, or name the repository with --repo",
                  strerror(errno));
    }
    const bool sent_output = send_back(gh_requests->socket, FRAME_OUTPUT, output);
    const bool sent = send_back(gh_requests->socket, FRAME_ERROR, error) && sent_output;
    return !sent ? -1 : status >= 0 ? status : STATUS_FATAL;
}

int gh_request_git(const struct gh_requests *gh_requests, const struct strings *arguments)
{
    struct strings command = {0};
    strings_add(&command, "git");
    strings_extend(&command, arguments);
    const int status = run(gh_requests, &command);
    strings_free(&command);
    return status;
}

int gh_request_fetch(const struct gh_requests *gh_requests, const struct strings *arguments)
{
    char bundle[] = "/tmp/sonbal-bundle-XXXXXX";
    struct frame_sink sink = {.file = mkostemp(bundle, O_CLOEXEC), .room = UINT64_MAX};
    sink.error = sink.file < 0 ? errno : 0;
    int status = frame_receive_stream(gh_requests->socket, &sink);
    if (status == 0 && sink.error != 0) {
        log_error("cannot keep what was fetched in /tmp: %s; make room there",
                  strerror(sink.error));
        status = STATUS_FATAL;
    } else if (status == 0) {
        struct strings command = {0};
        /* Only a leading "-C WORKTREE" goes before the subcommand. */
        const size_t leading =
            arguments->count > 2 && strcmp(arguments->items[0], "-C") == 0 ? 2 : 0;
        strings_add(&command, "git");
        for (size_t index = 0; index < arguments->count; index++) {
            if (index == leading) {
                strings_add_all(&command, (const char *[]){"fetch", bundle, NULL});
            }
            strings_add(&command, arguments->items[index]);
        }
        status = run(gh_requests, &command);
        strings_free(&command);
    }
    if (sink.file >= 0) {
        unlink(bundle);
    }
    io_close(&sink.file);
    return status;
}
