#include "runtime/system/sockets.h"

#include "runtime/base/io.h"
#include "runtime/system/linux_tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static bool has_descriptor(int process, const char *link)
{
    DIR *const descriptors = io_open_listing(process, "fd", 0);
    const struct dirent *entry = NULL;
    bool found = false;
    while (!found && descriptors != NULL && (entry = io_next_entry(descriptors)) != NULL) {
        char text[sizeof "socket:[18446744073709551615]"] = "";
        found = readlinkat(dirfd(descriptors), entry->d_name, text, sizeof text - 1) > 0 &&
                strcmp(text, link) == 0;
    }
    if (descriptors != NULL) {
        closedir(descriptors);
    }
    return found;
}

bool system_tree_holds_socket(pid_t process, uint64_t inode)
{
    char *const link = text_format("socket:[%" PRIu64 "]", inode);
    struct buffer queue = {0};
    bool found = false;
    buffer_printf(&queue, "%d ", process);
    for (size_t at = 0, count = 0; !found && at < queue.length && count < PROCESSES_MAX; count++) {
        const size_t length = strcspn(queue.data + at, " ");
        char *const path = text_format("/proc/%.*s", (int)length, queue.data + at);
        int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        found = folder >= 0 && has_descriptor(folder, link);
        if (folder >= 0) {
            linux_read_children(folder, &queue);
        }
        io_close(&folder);
        free(path);
        at += length + 1;
    }
    buffer_free(&queue);
    free(link);
    return found;
}
