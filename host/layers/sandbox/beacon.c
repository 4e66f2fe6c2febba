#include "host/layers/sandbox/beacon.h"

#include "runtime/base/io.h"
#include "runtime/sandbox/homes.h"
#include "runtime/system/abstract.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

static char *name_of(const char *root, unsigned number)
{
    char *const prefix = text_format("sonbal/%ju/%u", (uintmax_t)geteuid(), number);
    char *const name = homes_locate(prefix, root);
    free(prefix);
    return name;
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    int listener = -1;
    (void)status;
    (void)events;
    uv_fileno((uv_handle_t *)poll, &listener);
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0) {
        uv_poll_stop(
            poll); /* Out of descriptors, the loop would spin. The backlog still answers. */
    }
    io_close(&connection);
}

void beacon_start(const char *root)
{
    static uv_poll_t poll;
    int listener = -1;
    for (unsigned number = 0; listener < 0 && number < BEACONS_MAX; number++) {
        char *const name = name_of(root, number);
        listener = abstract_listen(name);
        free(name);
    }
    if (listener >= 0 && uv_poll_init(uv_default_loop(), &poll, listener) == 0) {
        uv_poll_start(&poll, UV_READABLE, on_connection);
        uv_unref((uv_handle_t *)&poll);
    }
}

size_t beacon_find(const char *root, pid_t pids[BEACONS_MAX])
{
    size_t count = 0;
    for (unsigned number = 0; number < BEACONS_MAX; number++) {
        char *const name = name_of(root, number);
        pids[count] = abstract_find_listener(name);
        count += pids[count] > 0;
        free(name);
    }
    return count;
}
