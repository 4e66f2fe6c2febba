#include "host/layers/sandbox/port_watch.h"

#include "host/layers/sandbox/root_table.h"
#include "host/layers/sandbox/sandbox.h"
#include "host/layers/sandbox/sandboxed_work.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/files/operation.h"
#include "runtime/sandbox/socket.h"
#include "runtime/system/sockets.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* A table has its listeners first, so its start is enough. */
enum { TABLE_BYTES = 256 * 1024, PAUSE_MS = 40, COLUMNS_TO_INODE = 8 };

static const char *const table_paths[] = {"/proc/self/net/tcp", "/proc/self/net/tcp6"};

struct port_watch {
    struct offload offload;
    int tables[COUNT_OF(table_paths)]; /* The second is -1 if the kernel lacks IPv6. */
    uint16_t port;
    const struct work *work;
    pid_t process; /* These two are the worker's while it is looking. */
    enum port_watch_state seen;
    enum port_watch_state state;
    uint64_t next_look_ms;
    bool is_looking;
    bool is_abandoned;
};

/* `line` starts in the column of the socket's own address. */
static bool is_held(const struct port_watch *watch, const char *line)
{
    for (size_t column = 0; column < COLUMNS_TO_INODE; column++) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return watch->process > 0 &&
           system_find_socket_holder(watch->process, strtoull(line, NULL, 10)).process != 0;
}

/* A listener's line has its port, a peer's address and port of zeros, and the state 0A. */
static void read_tables(struct offload *offload)
{
    struct port_watch *const watch = CONTAINER_OF(offload, struct port_watch, offload);
    watch->seen = PORT_WATCH_CLOSED;
    for (size_t index = 0; index < COUNT_OF(table_paths); index++) {
        char *const wanted =
            text_format(":%04X %0*d:0000 0A ", watch->port, index == 0 ? 8 : 32, 0);
        struct buffer table = {0};
        file_read_at(watch->tables[index], 0, TABLE_BYTES, &table);
        for (const char *line = strstr(buffer_text(&table), wanted);
             line != NULL && watch->seen != PORT_WATCH_LISTENING; line = strstr(line + 1, wanted)) {
            watch->seen = is_held(watch, line) ? PORT_WATCH_LISTENING : PORT_WATCH_TAKEN;
        }
        buffer_free(&table);
        free(wanted);
    }
}

static void after_look(struct offload *offload)
{
    struct port_watch *const watch = CONTAINER_OF(offload, struct port_watch, offload);
    watch->state = watch->seen;
    watch->next_look_ms = io_now_ms() + PAUSE_MS;
    watch->is_looking = false;
    if (watch->is_abandoned) {
        port_watch_free(watch);
    }
}

struct port_watch *port_watch_create(const struct work *work, uint16_t port)
{
    struct port_watch *const watch = memory_zeroed(sizeof *watch);
    watch->port = port;
    watch->work = work;
    for (size_t index = COUNT_OF(table_paths); index-- > 0;) {
        watch->tables[index] =
            sandbox_has_host_network(work)
                ? open(table_paths[index], O_RDONLY | O_CLOEXEC)
                : socket_open_table_in(&root_table_obtain(work->root)->namespaces.descriptors,
                                       table_paths[index]);
    }
    if (watch->tables[0] < 0) {
        port_watch_free(watch);
        return NULL;
    }
    return watch;
}

enum port_watch_state port_watch_look(struct port_watch *watch)
{
    if (!watch->is_looking && watch->state != PORT_WATCH_LISTENING &&
        io_now_ms() >= watch->next_look_ms) {
        watch->process = sandboxed_work_process(watch->work);
        watch->offload = (struct offload){.run = read_tables, .release = after_look};
        watch->is_looking = offload_start(&watch->offload, INT64_MAX);
    }
    return watch->state;
}

void port_watch_free(struct port_watch *watch)
{
    watch->is_abandoned = true;
    if (!watch->is_looking) {
        for (size_t index = 0; index < COUNT_OF(table_paths); index++) {
            io_close(&watch->tables[index]);
        }
        free(watch);
    }
}
