/* Messages between the server and a keeper, on a stream socket. Both ends run the same image, so
 * structs cross as they are. */
#ifndef RUNTIME_TASK_WIRE_H
#define RUNTIME_TASK_WIRE_H

#include "runtime/base/buffer.h"
#include "runtime/task/task.h"

#include <sys/types.h>

/* A keeper is started with this as argv[0], and with its socket at this descriptor. */
#define KEEPER_NAME "sonbal-keeper"
enum { KEEPER_SOCKET = 3 };

enum { WIRE_STRINGS_MAX = 2 * 1024 * 1024, WIRE_DESCRIPTORS_MAX = 8 };

enum task_message_kind {
    /* The task's strings follow. Its standard output, standard error and, if it has any, standard
     * input come along as descriptors, then its cgroup's, and then any that the keeper retains. */
    TASK_MESSAGE_RUN,
    /* A keeper that has already reported the ending ignores it. */
    TASK_MESSAGE_CANCEL,
};

struct task_message {
    enum task_message_kind kind;
    bool report_start;
    bool retains;
    uint32_t argument_count;
    uint32_t environment_count;
    uint32_t strings_length;
    struct task_options options;
    struct file_identity root;
};

enum report_kind {
    REPORT_STARTED, /* Only if the task message asked for it. */
    /* With that: the ending's usage has a running tree's CPU time, and its memory as it is now. */
    REPORT_USAGE,
    REPORT_LINGERING, /* Something has outlived SIGKILL, and the keeper goes on trying. */
    REPORT_ENDED,     /* The whole tree is gone, and the keeper is free. */
};

struct report {
    enum report_kind kind;
    struct ending ending;
};

struct descriptors {
    int items[WIRE_DESCRIPTORS_MAX];
    size_t count;
};

/* A task message as a keeper holds it. The task points into `strings` and `pointers`. */
struct received_task {
    struct task_message task_message;
    struct task task;
    struct descriptors descriptors;
    struct descriptors retained; /* Closed with the rest, once the task has ended. */
    char *strings;
    char **pointers;
};

void wire_append_run(struct buffer *message, const struct task *task, bool report_start);
void wire_append_cancel(struct buffer *message);

/* One sendmsg that raises no SIGPIPE. The descriptors stay the caller's. */
ssize_t wire_send(int socket, struct bytes data, const struct descriptors *descriptors);

/* One recvmsg. The descriptors, which are close-on-exec, become the caller's. */
ssize_t wire_receive(int socket, void *data, size_t size, struct descriptors *descriptors);

void wire_close_descriptors(struct descriptors *descriptors);

/* Blocks for the next task message. Returns false at the end of the stream or on a malformed task
 * message. Call wire_free_task in either case. */
bool wire_receive_task(int socket, struct received_task *received);
void wire_free_task(struct received_task *received);

/* Whether every enum in the report has a value that a keeper sends. */
bool wire_report_is_valid(const struct report *report);

#endif
