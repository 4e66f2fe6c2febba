/* Finds and signals descendants through /proc. A descriptor of /proc/PID names one process for
 * good, so a signal sent through it cannot reach another that was given the same number. */
#include "runtime/system/system.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/system/linux_tree.h"
#include "runtime/system/usage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What lies deeper, or past the end of a list, is reached once its ancestors have been ended. */
enum { DEPTH_MAX = 128, LIST_BYTES_MAX = 1024 * 1024 };

/* PF_EXITING, among the flags that are the seventh field after the name in /proc/PID/stat. */
enum { FLAG_EXITING = 4, FIELDS_BEFORE_FLAGS = 6 };

struct process {
    pid_t pid;
    int folder;
};

struct walk {
    int signal;
    struct pid_set *pid_set;
    pid_t self;
};

bool linux_read_children(int process, struct buffer *list)
{
    DIR *const threads = io_open_listing(process, "task", 0);
    if (threads == NULL) {
        return false;
    }
    bool complete = true;
    const struct dirent *thread = NULL;
    while (list->length < LIST_BYTES_MAX && (thread = io_next_entry(threads)) != NULL) {
        char path[sizeof thread->d_name + sizeof "/children"];
        snprintf(path, sizeof path, "%s/children", thread->d_name);
        int file = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
        if (file < 0 || !io_read_all(file, LIST_BYTES_MAX, list)) {
            complete = complete && (errno == ENOENT || errno == ESRCH || errno == EFBIG);
        }
        io_close(&file);
    }
    closedir(threads);
    return complete;
}

static bool read_own_children(struct buffer *list)
{
    int self = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool complete = self >= 0 && linux_read_children(self, list);
    io_close(&self);
    return complete;
}

static bool next_pid(const char **cursor, pid_t *pid)
{
    uint64_t number = 0;
    /* Without its space, a number may have been cut short. */
    if (!text_read_number(cursor, &number) || **cursor != ' ') {
        return false;
    }
    ++*cursor;
    *pid = (pid_t)number;
    return true;
}

bool system_list_children(struct children *children)
{
    struct buffer list = {0};
    const bool complete = read_own_children(&list);
    const char *cursor = buffer_text(&list);
    children->count = 0;
    while (children->count < SYSTEM_CHILDREN_MAX &&
           next_pid(&cursor, &children->pids[children->count])) {
        children->count++;
    }
    buffer_free(&list);
    return complete;
}

static bool send_signal(const struct process *process, int signal)
{
    return syscall(SYS_pidfd_send_signal, process->folder, signal, NULL, 0U) == 0;
}

/* A process closes its pipes before it becomes a zombie, so a parent that sees the end of one can
 * exit first. `fields` starts at the state. */
static bool is_exiting(const char *fields)
{
    for (size_t index = 0; index < FIELDS_BEFORE_FLAGS; index++) {
        fields += strcspn(fields, " ");
        fields += *fields == ' ';
    }
    uint64_t flags = 0;
    return text_read_number(&fields, &flags) && (flags & FLAG_EXITING) != 0;
}

/* Whether `process` is this process's child or `parent`'s, and so part of the tree. */
static bool belongs(const struct walk *walk, const struct process *process,
                    const struct process *parent, bool *zombie)
{
    char status[512] = "";
    int file = openat(process->folder, "stat", O_RDONLY | O_CLOEXEC);
    const bool found = file >= 0 && read(file, status, sizeof status - 1) > 0;
    io_close(&file);
    /* "PID (NAME) STATE PARENT ...", where NAME can hold anything. */
    const char *const name_end = strrchr(status, ')');
    if (!found || name_end == NULL || strlen(name_end) < sizeof ") S ") {
        return false;
    }
    const char *cursor = name_end + strlen(") S ");
    pid_t parent_pid = 0;
    *zombie = name_end[2] == 'Z' || is_exiting(name_end + 2);
    /* If the parent exists after its number was read, then the number was still its own. */
    return next_pid(&cursor, &parent_pid) &&
           (parent_pid == walk->self || (parent != NULL && parent_pid == parent->pid &&
                                         (send_signal(parent, 0) || errno == EPERM)));
}

static void signal_each(const struct walk *walk, const struct buffer *list,
                        const struct process *parent, int depth);

static void signal_subtree(const struct walk *walk, pid_t pid, const struct process *parent,
                           int depth)
{
    char path[sizeof "/proc/-2147483648"];
    snprintf(path, sizeof path, "/proc/%d", pid);
    struct process process = {pid, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    bool zombie = false;
    if (process.folder >= 0 && belongs(walk, &process, parent, &zombie)) {
        /* Listed before the signal, so that what its handler starts is not among them. */
        struct buffer list = {0};
        if (depth < DEPTH_MAX) {
            linux_read_children(process.folder, &list);
        }
        /* A process whose first thread has left looks like a zombie, so those are signalled too. */
        if (send_signal(&process, walk->signal) && !zombie) {
            pid_set_add(walk->pid_set, pid);
        }
        if (walk->signal == SIGTERM) {
            send_signal(&process, SIGCONT);
        }
        signal_each(walk, &list, &process, depth + 1);
        buffer_free(&list);
    }
    io_close(&process.folder);
}

static void signal_each(const struct walk *walk, const struct buffer *list,
                        const struct process *parent, int depth)
{
    const char *cursor = buffer_text(list);
    pid_t pid = 0;
    while (next_pid(&cursor, &pid)) {
        if (walk->signal == SIGKILL || !pid_set_has(walk->pid_set, pid)) {
            signal_subtree(walk, pid, parent, depth);
        }
    }
}

static void signal_descendants(int signal, struct pid_set *pid_set)
{
    const struct walk walk = {.signal = signal, .pid_set = pid_set, .self = getpid()};
    struct buffer list = {0};
    read_own_children(&list);
    signal_each(&walk, &list, NULL, 0);
    buffer_free(&list);
}

void system_terminate_descendants(struct pid_set *pid_set)
{
    signal_descendants(SIGTERM, pid_set);
}

void system_kill_descendants(struct pid_set *pid_set)
{
    signal_descendants(SIGKILL, pid_set);
}

void system_pause_descendants(bool paused)
{
    struct pid_set pid_set = {0};
    signal_descendants(paused ? SIGSTOP : SIGCONT, &pid_set);
    pid_set_free(&pid_set);
}

void system_kill_heirs(pid_t child)
{
    (void)child;
}
