/* What the server and a root's launcher say to each other.
 *
 * The launcher is a keeper that was given a TASK_SANDBOX. That task's arguments are as listed here,
 * and its standard input is a SOCK_SEQPACKET channel. The first message on the channel is one byte
 * from the server, with the root's namespaces if they exist. If they did not, the launcher makes
 * them and sends them back in the same way. It then reports that the task has started.
 *
 * Each later message is a request, with two descriptors: a socket on which the server has sent a
 * task message, and a file of the sandbox's mount rules, each followed by NUL. The launcher makes
 * the task's process 1 the owner (F_SETOWN) of that socket, from which the server can read it.
 *
 * Before the first command in each mount tree, the launcher sends one byte with that tree's
 * descriptors (view.h). */
#ifndef RUNTIME_SANDBOX_LAUNCH_REQUEST_H
#define RUNTIME_SANDBOX_LAUNCH_REQUEST_H

#include "runtime/task/task.h"

/* Each is empty if there is none. */
enum launcher_argument { LAUNCHER_BUBBLEWRAP, LAUNCHER_HOME, LAUNCHER_ARGUMENT_COUNT };

enum namespace_kind { NAMESPACE_USER, NAMESPACE_MOUNT, NAMESPACE_NETWORK, NAMESPACE_COUNT };

enum { REQUEST_SOCKET, REQUEST_MOUNT_RULES, REQUEST_DESCRIPTOR_COUNT };

struct launch_request {
    enum task_kind kind;
    uint32_t has_host_network;
    uint32_t may_write;
    uint32_t must_finish; /* Once it runs, only its timeout ends it. */
    uint64_t sent_ms;     /* On io_now_ms's clock. The task's time runs from then. */
    uint64_t timeout_ms;
    struct file_identity root;
};

#endif
