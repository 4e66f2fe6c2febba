#include "runtime/task/wire.h"

#include "runtime/base/io.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(WIRE_DESCRIPTORS_MAX * sizeof(int))];
};

static void append_string(struct buffer *message, const char *text)
{
    buffer_append(message, text, strlen(text) + 1);
}

static uint32_t append_list(struct buffer *message, char *const *list)
{
    uint32_t count = 0;
    for (; list != NULL && list[count] != NULL; count++) {
        append_string(message, list[count]);
    }
    return count;
}

void wire_append_run(struct buffer *message, const struct task *task, bool report_start)
{
    /* Zeroed whole, so that no padding carries the server's memory across. */
    struct task_message task_message;
    memset(&task_message, 0, sizeof task_message);
    const size_t start = message->length;
    buffer_append(message, &task_message, sizeof task_message);
    append_string(message, task->root.path);
    append_string(message, task->cwd);
    task_message.argument_count = append_list(message, task->arguments);
    task_message.environment_count = append_list(message, task->environment);
    task_message.strings_length = (uint32_t)(message->length - start - sizeof task_message);
    task_message.kind = TASK_MESSAGE_RUN;
    task_message.report_start = report_start;
    task_message.retains = task->streams != NULL && task->streams->retained != NULL;
    task_message.options = task->options;
    task_message.root = task->root.identity;
    memcpy(message->data + start, &task_message, sizeof task_message);
}

void wire_append_cancel(struct buffer *message)
{
    static const struct task_message cancel = {.kind = TASK_MESSAGE_CANCEL};
    buffer_append(message, &cancel, sizeof cancel);
}

ssize_t wire_send(int socket, struct bytes data, const struct descriptors *descriptors)
{
    struct iovec part = {(char *)data.data, data.length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    union rights rights;
    if (descriptors != NULL && descriptors->count > 0) {
        const unsigned size = (unsigned)(descriptors->count * sizeof(int));
        memset(&rights, 0, sizeof rights);
        rights.header.cmsg_len = (socklen_t)CMSG_LEN(size);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), descriptors->items, size);
        message.msg_control = &rights;
        message.msg_controllen = (socklen_t)CMSG_SPACE(size);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t wire_receive(int socket, void *data, size_t size, struct descriptors *descriptors)
{
    struct iovec part = {data, size};
    union rights rights;
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    descriptors->count = 0;
    const ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *const header = count >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header != NULL && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        descriptors->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(descriptors->items, CMSG_DATA(&rights.header), descriptors->count * sizeof(int));
    }
    if (count >= 0 && (message.msg_flags & MSG_CTRUNC) != 0) {
        wire_close_descriptors(descriptors);
        errno = EMFILE;
        return -1;
    }
    return count;
}

void wire_close_descriptors(struct descriptors *descriptors)
{
    while (descriptors->count > 0) {
        io_close(&descriptors->items[--descriptors->count]);
    }
}

/* Points `count` entries of `list` at the strings from *cursor on, and ends it with NULL. */
static bool take_list(char **list, size_t count, char **cursor, const char *end)
{
    for (size_t index = 0; index < count; index++) {
        char *const terminator = memchr(*cursor, '\0', (size_t)(end - *cursor));
        if (terminator == NULL) {
            return false;
        }
        list[index] = *cursor;
        *cursor = terminator + 1;
    }
    list[count] = NULL;
    return true;
}

static bool receive_task(int socket, struct received_task *received)
{
    const struct task_message *const task_message = &received->task_message;
    const size_t length = task_message->strings_length;
    const size_t cgroup_count =
        (task_message->options.limits.flags & LIMITS_IN_CGROUP) != 0 ? CGROUP_DESCRIPTOR_COUNT : 0;
    if (length > WIRE_STRINGS_MAX || task_message->argument_count == 0 ||
        task_message->argument_count > length || task_message->environment_count > length ||
        received->descriptors.count < 2 + cgroup_count + task_message->retains) {
        return false;
    }
    if (task_message->retains) {
        received->retained =
            (struct descriptors){{received->descriptors.items[--received->descriptors.count]}, 1};
    }
    received->strings = memory_allocate(length);
    received->pointers = memory_allocate(
        (task_message->argument_count + task_message->environment_count + 2) * sizeof(char *));
    char *folders[3];
    char **const environment = received->pointers + task_message->argument_count + 1;
    char *cursor = received->strings;
    const char *const end = cursor + length;
    if (!io_read_exactly(socket, cursor, length) || !take_list(folders, 2, &cursor, end) ||
        !take_list(received->pointers, task_message->argument_count, &cursor, end) ||
        !take_list(environment, task_message->environment_count, &cursor, end)) {
        return false;
    }
    received->task = (struct task){
        .options = task_message->options,
        .root = {.path = folders[0], .identity = task_message->root},
        .cwd = folders[1],
        .arguments = received->pointers,
        .environment = environment,
    };
    return true;
}

bool wire_receive_task(int socket, struct received_task *received)
{
    *received = (struct received_task){0};
    struct task_message *const task_message = &received->task_message;
    /* Asleep in recvmsg, a keeper would also be woken when the server takes its report. */
    poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, -1);
    const ssize_t count =
        wire_receive(socket, task_message, sizeof *task_message, &received->descriptors);
    return count > 0 &&
           io_read_exactly(socket, (char *)task_message + count,
                           sizeof *task_message - (size_t)count) &&
           (task_message->kind == TASK_MESSAGE_CANCEL ||
            (task_message->kind == TASK_MESSAGE_RUN && receive_task(socket, received)));
}

void wire_free_task(struct received_task *received)
{
    wire_close_descriptors(&received->descriptors);
    wire_close_descriptors(&received->retained);
    free(received->strings);
    free(received->pointers);
}

bool wire_report_is_valid(const struct report *report)
{
    return (unsigned)report->kind <= REPORT_ENDED &&
           (unsigned)report->ending.kind < ENDING_CLEANUP_INCOMPLETE &&
           report->ending.detail[sizeof report->ending.detail - 1] == '\0' &&
           report->ending.attempts[sizeof report->ending.attempts - 1] == '\0' &&
           (unsigned)report->ending.usage.exceeded <= EXCEEDED_PROCESSES &&
           (unsigned)report->ending.stage <= LAUNCH_EXEC;
}
