/* Process 1 of a sandbox. The launcher clones it into new namespaces before there is a task, and it
 * confines itself and waits. Given a task's socket, it is that task's keeper.
 *
 * One runs a single command, so that no command finds anything of an earlier one. One for file
 * operations runs no client's code, and so serves any number of them. */
#ifndef RUNTIME_SANDBOX_INIT_H
#define RUNTIME_SANDBOX_INIT_H

#include "runtime/sandbox/mount_tree.h"
#include "runtime/task/task.h"

#include <sys/resource.h>

/* The control socket is SOCK_SEQPACKET. The launcher sends a task's socket on it, along with the
 * request's `sent_ms`, or closes it. Each message that comes back starts with one of these. */
enum init_message {
    INIT_FAILED = 'f',   /* The cause and the cure follow. Nothing ran. */
    INIT_CONFINED = 'c', /* For a command, with the descriptor of write_trap.h if there is one. */
    INIT_TAKEN = 't',    /* It is about to read the task message. */
    INIT_SETTLING = 's', /* Unless quiet.h spares it. The answer is a note, and a NUL. */
    INIT_DONE = 'd',     /* Nothing of the task is left, and it is about to say so to the server. */
};

struct init_setup {
    const struct mount_tree *tree;
    enum task_kind kind;
    int network; /* The namespace to join, or -1 for the host's. */
    int control;
    int clock; /* As in excess.h. */
    struct rlimit open_files;
};

_Noreturn void init_run(const struct init_setup *setup);

/* A system program that the launcher runs for itself, confined as a command is. */
struct init_program {
    const char *const *arguments; /* Both end with NULL. */
    const char *const *environment;
    int input;
    int output;
};

/* Becomes that program. It needs no `control`. */
_Noreturn void init_run_program(const struct init_setup *setup, const struct init_program *program);

#endif
