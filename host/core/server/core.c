#include "host/core/server/core.h"

#include "host/base/config/server_folder.h"
#include "host/base/config/settings.h"
#include "host/core/tools/launch.h"
#include "host/core/work/layer.h"
#include "net/input_first.h"
#include "runtime/base/abort_guard.h"
#include "runtime/execution/cgroup.h"
#include "runtime/execution/pool.h"

#include <errno.h>
#include <string.h>
#include <uv.h>

/* An idle keeper goes at once. One that is stuck on a tree goes on without the server. */
enum { KEEPERS_MS = 100 };

static size_t open_layers;
static bool pool_is_open;
static uv_timer_t patience;
static struct input_first input_first;

static bool open_loop(void)
{
    return uv_default_loop() != NULL;
}

char *core_open(void)
{
    abort_guard_run(open_loop,
                    "sonbal: cannot start the event loop; raise the limits on open files "
                    "and memory\n");
    input_first_open(&input_first, uv_default_loop());
    const char *const fault = settings_load();
    if (fault != NULL) {
        return memory_copy_text(fault);
    }
    launch_apply_settings();
    /* A layer can start a keeper as it opens, and a cgroup that holds one cannot be divided. */
    cgroups_open();
    pool_is_open = pool_open();
    if (!pool_is_open && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        return text_format("cannot prepare for commands: %s; raise that limit", strerror(errno));
    }
    if (!pool_is_open) {
        return text_format(
            "cannot take charge of commands' descendants: %s; Sonbal needs Linux "
            "5.6 or later with CONFIG_PROC_CHILDREN and the /proc of its own PID namespace, or "
            "FreeBSD 14 or later",
            strerror(errno));
    }
    for (; layers_in_use()[open_layers] != NULL; open_layers++) {
        if (layers_in_use()[open_layers]->open != NULL) {
            layers_in_use()[open_layers]->open();
        }
    }
    return NULL;
}

static void on_closed(void)
{
    uv_timer_stop(&patience);
    uv_stop(uv_default_loop());
}

static void on_impatient(uv_timer_t *timer)
{
    (void)timer;
    on_closed();
}

void core_close(void)
{
    core_close_within(KEEPERS_MS);
}

void core_close_within(uint64_t patience_ms)
{
    while (open_layers > 0) {
        const struct layer *const layer = layers_in_use()[--open_layers];
        if (layer->close != NULL) {
            layer->close();
        }
    }
    if (pool_is_open) {
        pool_is_open = false;
        uv_update_time(uv_default_loop());
        uv_timer_init(uv_default_loop(), &patience);
        uv_timer_start(&patience, on_impatient, patience_ms, 0);
        pool_close(on_closed);
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    }
    server_folder_close();
}
