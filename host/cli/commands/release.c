#include "host/cli/commands/table.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/layers/events/events.h"
#include "host/layers/history/helper.h"
#include "host/layers/host_tools/git/summary.h"
#include "host/layers/host_tools/grants/project.h"
#include "host/layers/project/home.h"
#include "host/layers/project/openings.h"
#include "host/layers/project/registry.h"
#include "host/layers/sandbox/trusted_copy.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/removal.h"
#include "runtime/git/record.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { STOP_MS = 5000, LOOK_MS = 10 };

/* Each pid is the one that the kernel has just named as the holder of a record's lock. With signal
 * 0 this only counts them. Returns false after logging. */
static bool signal_servers(const char *root, int signal, size_t *count)
{
    json_t *const servers = registry_list(root);
    const bool listed = servers != NULL;
    *count = json_array_size(servers);
    for (size_t index = 0; signal != 0 && index < *count; index++) {
        const pid_t pid =
            (pid_t)json_integer_value(json_object_get(json_array_get(servers, index), "pid"));
        /* A SIGCONT that came as it exits would undo the stop that LeakSanitizer waits for. */
        if (pid > 0 && kill(pid, SIGCONT) == 0) {
            kill(pid, signal);
        }
    }
    json_decref(servers);
    return listed;
}

static bool stop_servers(const char *root)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    size_t count = 0;
    bool listed = signal_servers(root, 0, &count);
    size_t left = count;
    for (size_t index = 0; left > 0 && index < COUNT_OF(signals); index++) {
        const uint64_t deadline = io_now_ms() + STOP_MS;
        listed = signal_servers(root, signals[index], &left);
        while (left > 0 && io_now_ms() < deadline) {
            poll(NULL, 0, LOOK_MS);
            listed = signal_servers(root, 0, &left);
        }
    }
    if (!listed) {
        return false;
    }
    if (left > 0) {
        log_error("%zu server(s) did not stop, and nothing was removed; `sonbal status` lists "
                  "them, so end them and try again",
                  left);
    } else if (count > 0) {
        terminal_say(TONE_PLAIN, "Stopped %zu server%s.", count, count > 1 ? "s" : "");
    }
    return left == 0;
}

static bool agrees(const struct invocation *invocation, const char *root)
{
    if (invocation_value(invocation, "yes") != NULL) {
        return true;
    }
    if (!terminal_is_attended()) {
        log_error("there is no terminal to ask on, and nothing was changed; add --yes");
        return false;
    }
    size_t count = 0;
    if (!signal_servers(root, 0, &count)) {
        return false;
    }
    terminal_say(TONE_PLAIN,
                 "This stops %zu server(s), and removes %s/" PROJECT_FOLDER
                 ", the project's grants, what the global sandbox.json opens for it, its "
                 "history for undo, and the contents of its private home.",
                 count, root);
    const bool agreed = terminal_confirm("Release the project?");
    if (!agreed) {
        terminal_say(TONE_PLAIN, "Nothing was changed.");
    }
    return agreed;
}

/* Servers and grants can outlast a folder that was removed by hand. */
static bool remove_folder(const char *root)
{
    struct stat status;
    int folder = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool absent =
        folder < 0 || fstatat(folder, PROJECT_FOLDER, &status, AT_SYMLINK_NOFOLLOW) != 0;
    const bool gone = absent ? errno == ENOENT : removal_remove(folder, PROJECT_FOLDER);
    if (gone) {
        terminal_say(TONE_PLAIN, absent ? "There is no %s/%s to remove." : "Removed %s/%s.", root,
                     PROJECT_FOLDER);
    } else {
        log_error("%s/" PROJECT_FOLDER ": cannot remove all of it: %s; remove the rest by hand",
                  root, strerror(errno));
    }
    io_close(&folder);
    return gone;
}

static bool restore_git(const char *root)
{
    char *const store = folders_state_entry(GIT_STORES, root);
    const bool restored = git_record_release(store);
    free(store);
    return restored;
}

static int run(const struct invocation *invocation)
{
    char *const root = project_locate(invocation, PROJECT_HERE);
    /* They say whether to keep an event log. Bad ones must not keep a server running. */
    settings_load();
    /* A client may restart its server at once, which it cannot when the folder is gone. */
    const bool released = root != NULL && agrees(invocation, root) && stop_servers(root) &&
                          grants_forget(root) && git_permits_forget(root) && remove_folder(root) &&
                          stop_servers(root);
    if (released) {
        trusted_copies_forget(root);
    }
    /* The next project in this folder inherits neither. A fault in one must not leave the other. */
    const bool closed = released && openings_withdraw(root);
    const bool emptied = released && home_empty(root) && shell_forget(root);
    const bool restored = released && restore_git(root);
    const bool forgotten = released && helper_remove_history(root);
    events_flush();
    free(root);
    return closed && emptied && forgotten && restored ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_release = {
    .name = "release",
    .summary = "stop a project's servers, and remove all that was set up for it",
    .details = "That is its .sonbal folder, its history for undo, its grants, all that is in its\n"
               "private home, and what the global sandbox.json opens for it. Deny rules and the\n"
               "project's own files stay, and git's settings go back to their usual place.",
    .options = {(const struct command_option[]){
        PROJECT_OPTION_CWD,
        {"yes", NULL, "do not ask", false},
        {0},
    }},
    .run = run,
};
