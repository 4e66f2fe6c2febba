/* One task in a launcher, from the server's request until its sandbox is gone. Process 1 usually
 * reports the ending. If it cannot, the launcher does. */
#ifndef RUNTIME_SANDBOX_LAUNCH_H
#define RUNTIME_SANDBOX_LAUNCH_H

#include "runtime/sandbox/init_table.h"
#include "runtime/sandbox/launch_request.h"

/* More than a server has slots. */
enum { LAUNCHES_MAX = 1024 };

enum launch_state {
    LAUNCH_WAITING,
    LAUNCH_RUNNING,
    LAUNCH_KILLED,
    LAUNCH_LINGERING, /* The server has been told that SIGKILL is slow. */
    LAUNCH_ENDED,     /* Its sandbox is gone, and launches_settle is to report that. */
    LAUNCH_OVER,      /* launches_sweep frees it. */
};

/* Whether the launcher has dealt with what a task wrote. */
enum settling {
    SETTLING_NONE, /* It has, or the task cannot write. */
    SETTLING_LATER,
    SETTLING_NOW, /* The task had ended before the look that is under way. */
};

struct launch {
    TAILQ_ENTRY(launch) link;
    enum launch_state state;
    struct launch_request request;
    int socket; /* -1 once the server has closed its end. */
    int mount_rules;
    enum settling settling;
    int channel; /* The launcher's, on which the request came. */
    bool cancelled;
    unsigned attempts;
    uint64_t due_ms; /* When the launcher next has to act on it. */
    struct init *init;
    struct ending ending; /* For the launcher to report, if process 1 does not. */
};

/* Oldest first; follow `link`. */
struct launch *launch_first(void);
size_t launch_count(void);

/* Whether a running task is the oldest of its tree, so that each tree is dealt with once. */
bool launch_is_first_of_tree(const struct launch *launch);

/* Reads one request from the channel. Returns false if none can come any more. */
bool launch_accept(int channel);

/* Brings the sandbox up to date, and hands the task to a process in it, or reports why not. */
void launch_start(struct launch *launch);

/* The server has shut its socket down, or with `closed` has closed it. */
void launch_cancel(struct launch *launch, bool closed);

/* Its `due_ms` has come. */
void launch_enforce(struct launch *launch);

/* Kills its sandbox, and has that ending reported. */
void launch_kill(struct launch *launch, const struct ending *ending);

/* Its process 1 has exited. */
void launch_conclude(struct launch *launch);

/* Whether a command may still be changing files. */
bool launches_run_commands(void);

/* Whether a task that may write has ended, and its result waits for launches_settle. */
bool launches_need_settling(void);

/* Deals with what such tasks left, and lets their results go. It also checks on running ones when
 * that is due. It uses the path cache. */
void launches_settle(void);

/* Has the running tasks' git folders looked at now, since one of them may have lost a mount. */
void launches_mend_git(void);

void launches_sweep(void);

#endif
