/* gh's git runs where the caller is, so the host loads nothing from the agent's repository. Only a
 * fetch that needs the user's login runs here, into an empty repository of our own. */
#include "host/base/text/pattern.h"
#include "host/layers/host_tools/gh/helper.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/guards/guard.h"
#include "host/layers/host_tools/protocol/frame.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/removal.h"
#include "runtime/base/text.h"
#include "runtime/system/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { CALLER = GH_REQUESTS_DESCRIPTOR, OUTPUT_BYTES_MAX = 16 * 1024 * 1024, STATUS_FATAL = 128 };

#define FETCHED "fetched.git"
#define BUNDLE "fetched.bundle"

static const char plain_address[] = "^((https://|ssh://git@)[A-Za-z0-9.-]+/|git@[A-Za-z0-9.-]+:)"
                                    "[A-Za-z0-9_][A-Za-z0-9._-]*/[A-Za-z0-9._-]+/?$";

/* With NULL for `output`, that goes to ours. */
static int receive(struct buffer *output)
{
    struct frame_sink sink = {.text = output, .file = STDOUT_FILENO, .room = OUTPUT_BYTES_MAX};
    const int status = frame_receive_stream(CALLER, &sink);
    if (status < 0) {
        log_error("git gave no answer in the workspace, or one of over 16 MiB; ask gh for less");
    }
    return status >= 0 ? status : STATUS_FATAL;
}

static int ask_caller(const char *const *arguments, struct buffer *output)
{
    return frame_send_words(CALLER, FRAME_GIT, arguments) ? receive(output) : STATUS_FATAL;
}

static bool send_gh_request(enum frame_kind kind, const struct strings *place, char **words)
{
    struct strings all = {0};
    strings_extend(&all, place);
    strings_add_all(&all, (const char *const *)words);
    const bool sent =
        all.count > 0 && frame_send_words(CALLER, kind, (const char *const *)all.items);
    strings_free(&all);
    return sent;
}

/* If gh asks about remotes, returns the variable with the answer that the call was judged by. */
static const char *judged_answer(char **arguments)
{
    for (; arguments[0] != NULL && arguments[1] != NULL; arguments++) {
        if (strcmp(arguments[0], "remote") == 0 && strcmp(arguments[1], "-v") == 0) {
            return GH_REMOTES_VARIABLE;
        }
        if (strcmp(arguments[0], "--get-regexp") == 0 && strstr(arguments[1], "gh-resolved")) {
            return GH_RESOLVED_VARIABLE;
        }
    }
    return NULL;
}

/* gh gives the worktree's name as it is, or makes it absolute, or starts git in that folder. In the
 * last case, `place` gets the options that do the same for the caller. */
static void restore_worktree(char **arguments, struct strings *place)
{
    char *const path = getenv(GH_WORKTREE_VARIABLE);
    char *const folder = getcwd(NULL, 0);
    if (path != NULL && folder != NULL && strcmp(path_last_name(folder), GH_WORKTREE_NAME) == 0) {
        strings_add_all(place, (const char *[]){"-C", path, NULL});
    }
    free(folder);
    for (; path != NULL && *arguments != NULL; arguments++) {
        if (strcmp(path_last_name(*arguments), GH_WORKTREE_NAME) == 0) {
            *arguments = path;
        }
    }
}

/* The caller chooses the address, so it must be a plain one of a repository on a trusted host. */
static char *trusted_address(const char *remote)
{
    struct buffer answer = {0};
    char *const key = text_format("remote.%s.url", remote);
    if (strchr(remote, ':') != NULL) {
        buffer_append_text(&answer, remote);
    } else {
        ask_caller((const char *[]){"config", "--get", key, NULL}, &answer);
    }
    const char *const line = buffer_text(&answer);
    char *const address = text_format("%.*s", (int)strcspn(line, "\n"), line);
    buffer_free(&answer);
    free(key);
    const char *const at = strchr(address, '@');
    const char *const host = !pattern_text_matches(plain_address, address, false) ? ""
                             : at != NULL                                         ? at + 1
                                          : address + strlen("https://");
    if (gh_host_is_trusted((struct bytes){host, strcspn(host, ":/")}, getenv("GH_HOST"))) {
        return address;
    }
    free(address);
    return NULL;
}

/* `options` are gh's own, which make it git's credential helper. */
static int run_here(const char *git, const struct strings *options, const char *const *words)
{
    struct strings command = {0};
    strings_add_all(&command, (const char *[]){git, "--git-dir=" FETCHED, NULL});
    strings_extend(&command, options);
    strings_add_all(&command, words);
    const int status = spawn_and_wait((struct spawn_spec){
        .path = git,
        .arguments = command.items,
        .descriptors = {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO},
        .descriptor_count = 3,
    });
    strings_free(&command);
    return status >= 0 ? status : STATUS_FATAL;
}

static int make_bundle(const struct strings *options, const char *address, const char *source)
{
    /* This program is the first in PATH. */
    const char *const path = getenv("PATH");
    const char *const rest = path != NULL ? strchr(path, ':') : NULL;
    char *const folders = memory_copy_text(rest != NULL ? rest + 1 : "");
    char *const git = setenv("PATH", folders, 1) == 0 ? path_search(folders, "git") : NULL;
    char *const both = text_format("+%s:%s", source, source);
    const char *const *const steps[] = {
        (const char *[]){"init", "--quiet", "--bare", "--template=", NULL},
        (const char *[]){"fetch", "--quiet", "--no-tags", address, both, NULL},
        (const char *[]){"bundle", "create", "--quiet", BUNDLE, source, NULL},
    };
    int status = git != NULL ? 0 : STATUS_FATAL;
    if (git == NULL) {
        log_error("git is not installed on the host; have the user install it");
    }
    for (size_t index = 0; status == 0 && index < COUNT_OF(steps); index++) {
        status = run_here(git, options, steps[index]);
    }
    removal_remove(AT_FDCWD, FETCHED);
    free(both);
    free(git);
    free(folders);
    return status;
}

/* `place` holds the options that take the caller's git to a worktree, if any.
 * `words` follow "fetch": the remote, one refspec and any flags. Gives -1 if it is not for us. */
static int fetch_here(const struct strings *options, const struct strings *place, char **words)
{
    if (words[0] == NULL || words[0][0] == '-' || words[1] == NULL) {
        return -1;
    }
    const char *const refspec = words[1] + (words[1][0] == '+');
    char *const source = text_format("%.*s", (int)strcspn(refspec, ":"), refspec);
    char *const address = text_starts_with(source, "refs/") && strchr(source, '*') == NULL
                              ? trusted_address(words[0])
                              : NULL;
    int status = address != NULL ? make_bundle(options, address, source) : -1;
    if (status == 0) {
        int bundle = open(BUNDLE, O_RDONLY | O_CLOEXEC);
        const bool sent = send_gh_request(FRAME_FETCH, place, words + 1) &&
                          frame_send_file(CALLER, FRAME_OUTPUT, bundle) &&
                          frame_send_status(CALLER, 0);
        status = sent ? receive(NULL) : STATUS_FATAL;
        io_close(&bundle);
    }
    free(address);
    free(source);
    return status;
}

int gh_git_main(char **arguments)
{
    const char *const variable = judged_answer(arguments);
    if (variable != NULL) {
        const char *const answer = getenv(variable);
        return fputs(answer != NULL ? answer : "", stdout) >= 0 ? 0 : STATUS_FATAL;
    }
    struct strings place = {0};
    restore_worktree(arguments, &place);
    /* There is one connection, so two of us take turns. */
    const char *const folder = getenv(GH_STAGE_VARIABLE);
    int stage = folder != NULL ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (stage < 0 || flock(stage, LOCK_EX) != 0 || fchdir(stage) != 0) {
        log_error("cannot reach git in the workspace: %s; call gh again", strerror(errno));
        strings_free(&place);
        return STATUS_FATAL;
    }
    struct strings options = {0};
    while (arguments[0] != NULL && arguments[1] != NULL && strcmp(arguments[0], "-c") == 0 &&
           text_starts_with(arguments[1], "credential.")) {
        strings_add(&options, *arguments++);
        strings_add(&options, *arguments++);
    }
    const bool fetches = getenv(GH_FETCH_VARIABLE) != NULL && arguments[0] != NULL &&
                         strcmp(arguments[0], "fetch") == 0;
    int status = fetches ? fetch_here(&options, &place, arguments + 1) : -1;
    if (status < 0) {
        status = send_gh_request(FRAME_GIT, &place, arguments) ? receive(NULL) : STATUS_FATAL;
    }
    strings_free(&options);
    strings_free(&place);
    io_close(&stage);
    return status;
}
