/* What a keeper is asked to do, and how it turned out. */
#ifndef RUNTIME_TASK_TASK_H
#define RUNTIME_TASK_TASK_H

#include "runtime/files/request.h"
#include "runtime/files/root.h"
#include "runtime/task/limits.h"

#include <stdint.h>

/* The last makes its keeper a root's launcher; see runtime/sandbox/launch_request.h. */
enum task_kind { TASK_COMMAND, TASK_FILE, TASK_SANDBOX };

enum resolution { RESOLUTION_SEARCH_PATH, RESOLUTION_EXACT_PATH };

/* The part of a task that holds no pointer, and so crosses to the keeper as it is. */
struct task_options {
    enum task_kind kind;
    enum resolution resolution;
    uint64_t timeout_ms;
    struct file_request file;  /* For TASK_FILE. */
    struct task_limits limits; /* For TASK_COMMAND. */
};

/* Descriptors, or -1, that a task gets in place of its usual standard input and output. They stay
 * the caller's. An output comes only with an input. */
struct task_streams {
    int input;
    int output;
    /* Optional. The keeper holds it open until the tree is gone, and the task never gets it. */
    const int *retained;
};

struct keeper_route;

struct task {
    struct task_options options;
    struct root root;
    const char *cwd; /* Absolute, or relative to the root. */
    /* Both end with NULL. A file task's first argument is its path. */
    char *const *arguments;
    char *const *environment;
    struct keeper_route *route; /* To a keeper in the sandbox; NULL outside, and in any keeper. */
    const struct task_streams *streams; /* Optional. */
    const int *cgroup; /* With LIMITS_IN_CGROUP, its descriptors, which stay the caller's. */
};

/* A read by offset is a few system calls, and a child for it would cost more than they do. The
 * keeper makes them itself. If the disk hangs, the server kills that keeper in the child's place.
 */
static inline bool task_needs_no_child(const struct task *task)
{
    const struct task_options *const options = &task->options;
    return options->kind == TASK_FILE && options->file.operation == FILE_READ &&
           options->file.start_line == 0 && task->route == NULL;
}

static inline bool task_may_write(const struct task_options *options)
{
    const enum file_operation operation = options->file.operation;
    return options->kind != TASK_FILE || (operation != FILE_READ && operation != FILE_LIST);
}

enum ending_kind {
    ENDING_EXITED,   /* `code` is the exit code. */
    ENDING_SIGNALED, /* `code` is the signal. */
    ENDING_TIMED_OUT,
    ENDING_CANCELLED,
    ENDING_LAUNCH_FAILED,  /* `code` is an errno, from `stage`. */
    ENDING_OUTSIDE_ROOT,   /* The working folder is not under the root; nothing ran. */
    ENDING_ROOT_REPLACED,  /* The root is gone, or is now another folder; nothing ran. */
    ENDING_SANDBOX_FAILED, /* `detail` has the cause; nothing ran. */
    ENDING_KEEPER_LOST,
    ENDING_CLEANUP_INCOMPLETE, /* A keeper never reports this; the server does. */
};

enum launch_stage { LAUNCH_CWD, LAUNCH_RESOLVE, LAUNCH_FORK, LAUNCH_EXEC };

enum { ENDING_DETAIL_BYTES = 1024 };

/* What a sandboxed command tried, and the sandbox may have refused. */
enum attempt_kind { ATTEMPT_WRITE = 'w', ATTEMPT_MOVE = 'm' };

struct ending {
    enum ending_kind kind;
    enum launch_stage stage;
    int code;
    uint32_t descendants_killed;
    uint64_t duration_ms;
    struct task_usage usage;
    char detail[ENDING_DETAIL_BYTES];   /* What the sandbox has to say, if anything. */
    char attempts[ENDING_DETAIL_BYTES]; /* Lines, each an attempt_kind and an absolute path. */
};

/* Appends sentences to the detail, as far as they fit. */
void ending_add_detail(struct ending *ending, const char *text);

#endif
