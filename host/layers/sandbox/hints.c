#include "host/layers/sandbox/hints.h"

#include "host/base/config/folders.h"
#include "host/layers/sandbox/sandbox.h"
#include "host/layers/sandbox/secret_hint.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

/* A command says why it failed near the end of what it writes. */
enum { LOOK_BYTES = 8 * 1024 };

static const char absent[] =
    "the user's home and other folders outside the workspace are absent. The user can open one "
    "with an fs_read rule in the global sandbox.json.";

static const char no_route[] =
    "the only way out is the proxy that HTTPS_PROXY names, and names are not looked up here. Tell "
    "this program to use the proxy.";

static const struct {
    const char *signs[4];
    bool needs_own_network;
    const char *advice;
} hints[] = {
    {{"could not write config file", "could not set '", "unable to write upstream"},
     false,
     ".git/config cannot be changed here. Use a URL in place of a remote, --no-track for a new "
     "branch, and `git config --global` for a setting, "
     "or ask the user to run this."},
    {{"checkout:\n\t.sonbal/", "merge:\n\t.sonbal/", "unlink old '.sonbal/",
      "create file .sonbal/"},
     false,
     "git cannot change .sonbal here, so it stumbles where commits differ in that folder. Ask the "
     "user to run this."},
    {{"Read-only file system", "read-only file system"},
     false,
     "only the workspace, HOME and /tmp can be written, and not .git/hooks, .git/config, .sonbal "
     "or a denied path. The user can open a folder with an fs_write rule in the global "
     "sandbox.json."},
    {{"Device or resource busy", "resource busy or locked"},
     false,
     "a protected path, and each folder above it, cannot be moved, replaced or removed. Ask the "
     "user to do it outside, or to give its deny rule an \"except\"."},
    {{"nvalid cross-device link", "cross-device link not permitted"},
     false,
     "a file cannot be renamed or linked into or out of a folder that holds a protected path. Use "
     "`mv` or `cp`, and `git add` in place of `git mv`."},
    {{"Network is unreachable", "ENETUNREACH", "network is unreachable"}, true, no_route},
    {{"Temporary failure in name resolution", "EAI_AGAIN", "UnknownHostException"}, true, no_route},
    {{"onnection refused", "ECONNREFUSED", "t connect to server"},
     true,
     "localhost here is not the user's, and has only what this server's jobs listen on. The user "
     "can open a port of theirs with a sandbox_network rule for \"localhost:PORT\" in the global "
     "sandbox.json."},
    {{"docker.sock", ".s.PGSQL.", "mysqld.sock"},
     false,
     "the Unix sockets of the user's services are absent. Use a TCP port that the user allows, or "
     "ask the user to run this."},
    {{"Permission denied (publickey", "could not read Username"},
     false,
     "the user's keys, ssh agent and logins are absent. Ask the user to run this."},
    {{"changing permissions of", "cannot change permissions of", "preserving permissions for",
      "writable by group"},
     false,
     "when the server runs as root, no mode may have the set-user-ID or set-group-ID bit, which "
     "chmod keeps on a folder. Add `g-s` to the mode, or ask the user to run this."},
    {{"no new privileges", "sudo: "},
     false,
     "no command can gain privileges. Install into the workspace or HOME, or ask the user."},
    {{"unshare failed", "No usable sandbox", "create new namespace", "move to new namespace"},
     false,
     "a program cannot make a sandbox of its own here. Turn that off, as with --no-sandbox."},
};

static bool mentions(struct bytes text, const char *sign)
{
    return sign != NULL && bytes_contain(text, bytes_of_text(sign));
}

/* Whether a line says that something in the home, and not in the workspace, is missing. */
static bool misses_home(struct bytes text, const char *root)
{
    char *const home = text_format("%s/", folders()->home);
    bool found = false;
    for (size_t start = 0; !found && start < text.length;) {
        const char *const end = memchr(text.data + start, '\n', text.length - start);
        const size_t length = end != NULL ? (size_t)(end - text.data) - start : text.length - start;
        const struct bytes line = {text.data + start, length};
        found = mentions(line, home) && !mentions(line, root) &&
                (mentions(line, "o such file") || mentions(line, "not found"));
        start += length + 1;
    }
    free(home);
    return found;
}

static void read_signs(const struct work *work, struct result *result)
{
    const bool own_network = !sandbox_has_host_network(work);
    struct buffer latest = {0};
    /* Test runners and `2>&1` put errors on standard output. */
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        const struct capture *const output = &work->captures[stream];
        capture_read(output, capture_latest(output, LOOK_BYTES), output->total, LOOK_BYTES,
                     &latest);
        buffer_append_text(&latest, "\n");
    }
    const char *said = NULL;
    for (size_t index = 0; index < COUNT_OF(hints); index++) {
        bool seen = false;
        for (size_t sign = 0; sign < COUNT_OF(hints[index].signs); sign++) {
            seen |= mentions(buffer_bytes(&latest), hints[index].signs[sign]);
        }
        if (seen && hints[index].advice != said &&
            (own_network || !hints[index].needs_own_network)) {
            said = hints[index].advice;
            result_note(result, "Sandbox: %s", said);
        }
    }
    secret_hint_add(buffer_bytes(&latest), result);
    if (misses_home(buffer_bytes(&latest), work->root)) {
        result_note(result, "Sandbox: %s", absent);
    }
    buffer_free(&latest);
}

void hints_prepare(struct work *work)
{
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        work->captures[stream].tail_limit = LOOK_BYTES;
    }
}

void hints_add(const struct work *work, struct result *result)
{
    const struct ending *const ending = &work->ending;
    if (work->state != WORK_ENDED || work->options.kind != TASK_COMMAND) {
        return;
    }
    if (ending->kind == ENDING_LAUNCH_FAILED && ending->stage == LAUNCH_RESOLVE) {
        const char *const program = work->arguments.items[0];
        if (program[0] == '/' ? path_beneath(work->root, program) == NULL
                              : strchr(program, '/') == NULL) {
            result_note(result, "Sandbox: %s", absent);
        }
    } else if (ending->kind == ENDING_SIGNALED ||
               (ending->kind == ENDING_EXITED && ending->code != 0)) {
        read_signs(work, result);
    }
}
