/* Has the launcher hear of each system call by which a command is about to write or name a file,
 * through seccomp's user notification. Nothing else that an unprivileged process may use tells a
 * command's write from the user's.
 *
 * It also hears of each connect(), for broker.h, since a process can have only one listener.
 *
 * This is no barrier. A write that it misses, such as one by openat2 or by a 32-bit program, only
 * counts as the user's. */
#ifndef RUNTIME_SANDBOX_WRITE_TRAP_H
#define RUNTIME_SANDBOX_WRITE_TRAP_H

#include "runtime/base/buffer.h"

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

/* Appends a copy of a compiled seccomp filter that also traps these calls where it allows them. */
void write_trap_extend_filter(struct bytes filter, struct buffer *extended);

/* Applies such a filter to this process. Returns the descriptor on which the calls are heard, or -1
 * if the kernel refuses, as it does under a container manager that traps calls itself. */
int write_trap_apply(struct bytes extended);

enum write_kind {
    WRITE_OPEN,
    WRITE_LINK, /* A hard or a symbolic one. */
    WRITE_RENAME,
    WRITE_CONNECT, /* `path` is empty unless the address is that of a Unix socket's file. */
};

/* A call that waits for write_trap_answer. */
struct trapped_write {
    int listener;
    uint64_t id;
    pid_t pid;
    enum write_kind kind;
    int flags;           /* For WRITE_OPEN. */
    int folder;          /* The caller's descriptor from which `path` starts, or AT_FDCWD. */
    char path[PATH_MAX]; /* As the caller spelled it, or empty if it could not be read. */
    int socket;          /* For WRITE_CONNECT: the caller's descriptor. */
    uint64_t old_path;   /* For WRITE_RENAME: where that text is in the caller's memory. */
    int old_folder;
};

/* Takes one call from a listener that poll found readable. Returns false if it was withdrawn. */
bool write_trap_receive(int listener, struct trapped_write *write);

/* The real path that the call is to write, which the caller frees; or NULL. `top` is the "/" of the
 * command's tree of mounts. */
char *write_trap_locate(const struct trapped_write *write, int top);

/* The absolute path that the call names, with no link followed, which the caller frees; or NULL.
 * The second gives what a WRITE_RENAME is to move. */
char *write_trap_spell(const struct trapped_write *write);
char *write_trap_spell_old(const struct trapped_write *write);

/* For WRITE_RENAME: the last name of what is being moved, which the caller frees. */
char *write_trap_old_name(const struct trapped_write *write);

/* Lets the call go on, or fails it with `error`. Returns false if it was withdrawn. */
bool write_trap_answer(const struct trapped_write *write, int error);

/* Has the call succeed without doing anything. */
void write_trap_skip(const struct trapped_write *write);

#endif
