#include "runtime/system/sockets.h"

#include "runtime/base/io.h"
#include "runtime/system/linux_tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { PROCESSES_MAX = 16384 };

/* The columns of /proc/net/tcp. An end is ADDRESS:PORT, and it and the state are hexadecimal. */
enum { COLUMN_OWN = 1, COLUMN_PEER, COLUMN_STATE, COLUMN_INODE = 9, COLUMN_COUNT };

struct wanted {
    unsigned long state;
    uint16_t own_port;
    uint16_t peer_port;
};

static bool has_port(const char *end, uint16_t port)
{
    const char *const colon = strchr(end, ':');
    return colon != NULL && strtoul(colon + 1, NULL, 16) == port;
}

static uint64_t inode_if_wanted(char *line, const struct wanted *wanted)
{
    const char *columns[COLUMN_COUNT];
    char *rest = NULL;
    for (size_t index = 0; index < COLUMN_COUNT; index++) {
        columns[index] = strtok_r(index == 0 ? line : NULL, " ", &rest);
        if (columns[index] == NULL) {
            return 0;
        }
    }
    return strtoul(columns[COLUMN_STATE], NULL, 16) == wanted->state &&
                   has_port(columns[COLUMN_OWN], wanted->own_port) &&
                   has_port(columns[COLUMN_PEER], wanted->peer_port)
               ? strtoull(columns[COLUMN_INODE], NULL, 10)
               : 0;
}

static uint64_t find_socket(pid_t process, const struct wanted *wanted)
{
    static const char *const tables[] = {"tcp", "tcp6"};
    uint64_t inode = 0;
    for (size_t index = 0; inode == 0 && index < COUNT_OF(tables); index++) {
        char *const path = text_format("/proc/%d/net/%s", process, tables[index]);
        FILE *const table = fopen(path, "re");
        char line[256];
        while (table != NULL && inode == 0 && fgets(line, sizeof line, table) != NULL) {
            inode = inode_if_wanted(line, wanted);
        }
        if (table != NULL) {
            fclose(table);
        }
        free(path);
    }
    return inode;
}

bool system_listens_on(uint16_t port)
{
    return find_socket(getpid(), &(struct wanted){TCP_LISTEN, port, 0}) != 0;
}

uint64_t system_find_connecting_socket(pid_t process, uint16_t own_port, uint16_t peer_port)
{
    return find_socket(process, &(struct wanted){TCP_SYN_SENT, own_port, peer_port});
}

static int find_descriptor(int process, const char *link)
{
    DIR *const descriptors = io_open_listing(process, "fd", 0);
    const struct dirent *entry = NULL;
    int found = -1;
    while (found < 0 && descriptors != NULL && (entry = io_next_entry(descriptors)) != NULL) {
        char text[sizeof "socket:[18446744073709551615]"] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, text, sizeof text - 1) > 0 &&
            strcmp(text, link) == 0) {
            found = (int)strtol(entry->d_name, NULL, 10);
        }
    }
    if (descriptors != NULL) {
        closedir(descriptors);
    }
    return found;
}

struct socket_holder system_find_socket_holder(pid_t process, uint64_t inode)
{
    char *const link = text_format("socket:[%" PRIu64 "]", inode);
    struct buffer queue = {0};
    struct socket_holder holder = {0, -1};
    buffer_printf(&queue, "%d ", process);
    for (size_t at = 0, count = 0;
         holder.descriptor < 0 && at < queue.length && count < PROCESSES_MAX; count++) {
        holder.process = (pid_t)strtol(queue.data + at, NULL, 10);
        at += strcspn(queue.data + at, " ") + 1;
        char *const path = text_format("/proc/%d", holder.process);
        int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0) {
            holder.descriptor = find_descriptor(folder, link);
            linux_read_children(folder, &queue);
        }
        io_close(&folder);
        free(path);
    }
    buffer_free(&queue);
    free(link);
    return holder.descriptor >= 0 ? holder : (struct socket_holder){0};
}

pid_t system_find_socket_peer(int socket)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

/* Reading `stat` would wait for a process that is inside execve, and reading `status` does not. The
 * kernel escapes a newline in the process's name. */
pid_t system_find_parent(pid_t process)
{
    static const char label[] = "\nPPid:";
    char status[512] = "";
    char *const path = text_format("/proc/%d/status", process);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    const char *const line =
        file >= 0 && read(file, status, sizeof status - 1) > 0 ? strstr(status, label) : NULL;
    io_close(&file);
    free(path);
    return line != NULL ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;
}

int system_open_socket_table(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
}

/* The start of the answer about one socket. The first attribute is the one that was asked for, if
 * the socket has a file. */
struct unix_answer {
    struct nlmsghdr head;
    struct unix_diag_msg socket;
    struct rtattr attribute;
    struct unix_diag_vfs file;
};

static void note_if_bound(const struct unix_answer *answer, const struct stat *file,
                          struct unix_socket *found)
{
    enum { KERNEL_MINOR_BITS = 20 };
    const uint32_t device = answer->file.udiag_vfs_dev;
    /* An accepted stream has its listener's file too. */
    if (!found->is_certain && answer->attribute.rta_type == UNIX_DIAG_VFS &&
        (answer->socket.udiag_state == TCP_LISTEN || answer->socket.udiag_type == SOCK_DGRAM) &&
        answer->file.udiag_vfs_ino == (uint32_t)file->st_ino) {
        found->inode = answer->socket.udiag_ino;
        found->is_certain = file->st_ino <= UINT32_MAX &&
                            file->st_dev == makedev(device >> KERNEL_MINOR_BITS,
                                                    device & ((1U << KERNEL_MINOR_BITS) - 1));
    }
}

struct unix_socket system_find_unix_socket(int table, const struct stat *file)
{
    const struct {
        struct nlmsghdr head;
        struct unix_diag_req body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
        {.sdiag_family = AF_UNIX, .udiag_states = UINT32_MAX, .udiag_show = UDIAG_SHOW_VFS},
    };
    struct unix_socket found = {0};
    char part[8 * 1024];
    ssize_t length = send(table, &request, sizeof request, 0);
    /* The kernel queues each part of a dump when the one before is read, so EAGAIN is its end. */
    while (length > 0 && (length = recv(table, part, sizeof part, 0)) > 0) {
        struct unix_answer answer;
        for (size_t at = 0; at + sizeof answer <= (size_t)length;
             at += NLMSG_ALIGN(answer.head.nlmsg_len)) {
            memcpy(&answer, part + at, sizeof answer);
            if (answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                answer.head.nlmsg_len >= sizeof answer) {
                note_if_bound(&answer, file, &found);
            }
        }
    }
    return found;
}
