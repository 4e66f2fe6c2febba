/* What differs between kernels. meson picks linux.c or freebsd.c. Each function that can fail
 * returns false or -1, and sets errno. */
#ifndef RUNTIME_SYSTEM_SYSTEM_H
#define RUNTIME_SYSTEM_SYSTEM_H

#include "runtime/base/buffer.h"
#include "runtime/system/pid_set.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h>

/* The configuration folder of a system-wide installation, and the folder of its service's key. */
extern const char system_config_dir[];
extern const char system_credential_dir[];

/* The state folders of the packaged services. The list ends with NULL. */
extern const char *const system_service_state_dirs[];

/* Makes this process non-dumpable: no process of its user can read its memory, environment or
 * descriptors, or trace it. It lasts across fork, and until exec. */
bool system_hide_process(void);

/* Makes orphaned descendants this process's children, and checks that it can list them. */
bool system_become_reaper(void);

/* Asks for `signal` when the parent dies. */
bool system_signal_when_orphaned(int signal);

/* Gives every signal its default disposition. */
void system_reset_signals(void);

/* Sets the short name that ps shows. */
void system_set_name(const char *name);

/* Gives the kernel back the memory that free() has kept. */
void system_return_memory(void);

/* Has all threads allocate from one heap, where each would otherwise keep free memory of its own.
 */
void system_share_heap(void);

/* How many threads this process has, or 0 if that is unknown. */
unsigned system_count_threads(void);

/* The running executable's real path, which the caller frees; NULL if it is unknown. */
char *system_executable_path(void);

/* A path that starts the running executable, even once an upgrade has replaced its file, where the
 * kernel has such a path. It is for process `pid`, which runs that executable, and its descendants;
 * with 0, for any process that runs it. The caller frees it; NULL if it is unknown. */
char *system_image_path(pid_t pid);

/* Opens the running executable for fexecve, close-on-exec. */
int system_open_executable(void);

/* openat, close-on-exec, that fails with EXDEV if `path` or a link on its way leaves `folder`. */
int system_open_beneath(int folder, const char *path, int flags, mode_t mode);

/* Makes a file in `folder` that has no name, and so vanishes with its process, and later gives it
 * one. Not every system and file system can. */
int system_open_unnamed(int folder, mode_t mode);
bool system_name_file(int file, int folder, const char *name);

/* All of it is zero for a file that is missing. */
struct path_status {
    mode_t mode;
    uid_t owner;
    dev_t device;
    uint64_t inode;
    uint64_t size;
    int64_t birth_ns;
    int64_t change_ns;
};

/* Returns false unless the kernel's caches hold the answer. Never blocks. */
bool system_cached_status(const char *path, bool follow_link, struct path_status *status);

/* Returns false after an error, and for a file that can change without this kernel's knowledge, as
 * on a network file system. Blocks. */
bool system_local_status(const char *path, bool follow_link, struct path_status *status);

/* Enlarges a pipe that carries much data, where the kernel does not do so by itself. */
void system_widen_pipe(int descriptor);

/* Like a read of a pipe that does not wait, but the bytes stay in it. Fails with ENOSYS where the
 * kernel cannot do that. */
ssize_t system_peek_pipe(int descriptor, char *data, size_t size);

/* Moves `length` bytes from a blocking socket into a pipe without copying them, and returns how
 * many it moved. Read and write any rest in the usual way, which also tells of a failure. */
size_t system_splice_to_pipe(int socket, int pipe, size_t length);

/* Moves up to `length` bytes of a file into a non-blocking pipe, and returns as write does. They
 * may not be copied, so they must not change until they have been read. */
ssize_t system_file_to_pipe(int file, uint64_t offset, int pipe, size_t length);

/* Moves up to `limit` bytes between non-blocking sockets without copying them, and appends to
 * `unsent` those that `to` would not take. Returns how many left `from`. After 0, read in the
 * usual way, which also tells whether the stream has ended. For one thread only. */
ssize_t system_splice(int from, int to, size_t limit, struct buffer *unsent);

/* A signal's name without "SIG", or NULL if it has none. */
const char *system_signal_name(int signal);

enum { SYSTEM_CHILDREN_MAX = 4096 };

struct children {
    size_t count;
    pid_t pids[SYSTEM_CHILDREN_MAX];
};

/* Lists this process's first SYSTEM_CHILDREN_MAX children, zombies too. Until it reaps one, that
 * number cannot be given to another process. */
bool system_list_children(struct children *children);

/* Sends SIGTERM and then SIGCONT to descendants that are not in the set, and adds them. A later
 * call reaches new orphans, but leaves alone what a signalled process has started to clean up. */
void system_terminate_descendants(struct pid_set *pid_set);

/* Sends SIGKILL to every descendant, and adds each to the set. */
void system_kill_descendants(struct pid_set *pid_set);

/* Call it straight after reaping `child`, a reaper. Sends SIGKILL to all that it left, in one step,
 * where the kernel remembers whose they were. */
void system_kill_heirs(pid_t child);

#ifndef _GNU_SOURCE
extern char **environ; /* FreeBSD's headers do not declare it. */
#endif

#endif
