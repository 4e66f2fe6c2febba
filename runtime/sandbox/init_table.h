/* The launcher's children, each of which is process 1 of a sandbox. */
#ifndef RUNTIME_SANDBOX_INIT_TABLE_H
#define RUNTIME_SANDBOX_INIT_TABLE_H

#include "runtime/sandbox/init.h"

#include <sys/queue.h>
#include <sys/types.h>

enum init_state {
    INIT_STATE_SPARE,
    INIT_STATE_OFFERED, /* It has been sent a task's socket. */
    INIT_STATE_WORKING,
    INIT_STATE_FINISHED, /* It has ended its command and reports that itself, or was sent away. */
};

struct launch;

struct init {
    LIST_ENTRY(init) link;
    enum init_state state;
    pid_t pid;
    int control;
    bool awaits_listener;
    int listener; /* On which its command's writes are heard, or -1; see write_trap.h. */
    enum task_kind kind;
    bool has_host_network;
    struct mount_tree *tree;
    struct launch *launch; /* The launcher's: the task that it has, or NULL. */
    bool is_settling;      /* It waits for init_answer. */
    bool has_hung_up;
    unsigned attempt_count; /* These two are for attempts.h. */
    uint64_t last_attempt;
    int status;    /* From waitpid, once it has exited. */
    char *failure; /* Why it could not confine itself, or NULL. */
};

/* Call it once the launcher has joined the root's namespaces. Returns false after recording a
 * failure. */
bool init_table_open(int network);

/* The root's private network namespace. */
int init_table_network(void);

struct init *init_first(void);

/* Finds a spare one for this tree, or starts one. Gives NULL after recording a failure. */
struct init *init_obtain(struct mount_tree *tree, enum task_kind kind, bool has_host_network);

/* Starts a program in a sandbox of its own, and returns a pidfd or -1. The second kills it, if it
 * still runs, and closes that descriptor. */
int init_start_program(const struct mount_tree *tree, const struct init_program *program);
void init_end_program(int *process);

/* Hands it a task's socket, which stays the caller's. One that cannot take it is killed. */
void init_offer(struct init *init, int socket, uint64_t sent_ms);

/* Brings its state up to date with what it has said. */
void init_listen(struct init *init);

/* Answers INIT_SETTLING. */
void init_answer(struct init *init, const char *note);

/* Sends away each spare one of this kind, but for one that has the tree, which may be NULL. */
void init_dismiss_spares(enum task_kind kind, const struct mount_tree *tree);

/* Kills any that has been stopped. Returns one that has exited, or NULL; the kernel has then ended
 * every process of its sandbox. */
struct init *init_reap(void);
void init_free(struct init *init);

#endif
