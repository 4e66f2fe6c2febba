#include "host/layers/sandbox/root_table.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum {
    LAUNCHERS_KEPT = 8,
    /* An editor's save is several changes, which are read together. */
    SETTLE_MS = 20,
    POLL_MS = 200,
    /* For the one change that is not announced: a new .sonbal folder above a root. */
    SLOW_POLL_MS = 5000,
};

static struct {
    TAILQ_HEAD(root_sandbox_list, root_sandbox) sandboxes; /* The latest first. */
    size_t count;
    uv_timer_t timer;
    void (*on_change)(struct root_sandbox *sandbox);
    size_t reloads; /* Under way for sandbox_reload. */
    bool closed;
} table = {.sandboxes = TAILQ_HEAD_INITIALIZER(table.sandboxes)};

static void on_change(struct root_sandbox *sandbox)
{
    table.on_change(sandbox);
    if (sandbox->watcher != NULL) {
        const struct sandbox_status status = root_sandbox_status(sandbox);
        sandbox->watcher->on_change(sandbox->watcher, &status);
    }
}

static bool is_in_use(const struct root_sandbox *sandbox)
{
    return sandbox->users > 0 || sandbox->watcher != NULL;
}

static void remove_sandbox(struct root_sandbox *sandbox)
{
    TAILQ_REMOVE(&table.sandboxes, sandbox, link);
    table.count--;
    root_sandbox_free(sandbox);
}

/* If all are in use, which the slots bound, the table grows. */
static void make_room(void)
{
    struct root_sandbox *sandbox = TAILQ_LAST(&table.sandboxes, root_sandbox_list);
    while (sandbox != NULL && is_in_use(sandbox)) {
        sandbox = TAILQ_PREV(sandbox, root_sandbox_list, link);
    }
    if (table.count > WORKSPACES_MAX && sandbox != NULL) {
        remove_sandbox(sandbox);
    }
}

/* A root that has not been used for a while gives up its processes, and keeps its /tmp. */
static void stop_idle_launchers(void)
{
    size_t recent = 0;
    struct root_sandbox *sandbox = NULL;
    TAILQ_FOREACH (sandbox, &table.sandboxes, link) {
        if (++recent >= LAUNCHERS_KEPT && sandbox->users == 0) {
            namespaces_stop_launcher(&sandbox->namespaces);
        }
    }
}

struct root_sandbox *root_table_find(const char *root)
{
    struct root_sandbox *sandbox = TAILQ_FIRST(&table.sandboxes);
    while (sandbox != NULL && strcmp(sandbox->root, root) != 0) {
        sandbox = TAILQ_NEXT(sandbox, link);
    }
    return sandbox;
}

struct root_sandbox *root_table_obtain(const char *root)
{
    struct root_sandbox *sandbox = root_table_find(root);
    if (sandbox != NULL) {
        TAILQ_REMOVE(&table.sandboxes, sandbox, link);
    } else {
        make_room();
        sandbox = root_sandbox_create(root);
        sandbox->on_change = on_change;
        table.count++;
    }
    if (table.count > LAUNCHERS_KEPT) {
        stop_idle_launchers();
    }
    TAILQ_INSERT_HEAD(&table.sandboxes, sandbox, link);
    return sandbox;
}

struct root_sandbox *root_table_latest(void)
{
    return TAILQ_FIRST(&table.sandboxes);
}

static void on_timer(uv_timer_t *timer);

static void poll_within(uint64_t delay_ms)
{
    const bool sooner =
        uv_is_active((uv_handle_t *)&table.timer) && uv_timer_get_due_in(&table.timer) <= delay_ms;
    if (!table.closed && !sooner) {
        uv_timer_start(&table.timer, on_timer, delay_ms, 0);
    }
}

static void on_polled(struct root_sandbox_waiter *waiter, const char *fault)
{
    struct root_sandbox *const sandbox = waiter->sandbox;
    sandbox->polling = false;
    /* The waiter itself is one user. */
    if (sandbox->users > 1 || sandbox->watcher != NULL) {
        poll_within(sandbox->announced && fault == NULL ? SLOW_POLL_MS : POLL_MS);
    }
}

/* The files are read after their watches are in place, so that no change falls in between. */
static void on_watched(struct policy_watch_observer *observer, bool announced)
{
    struct root_sandbox *const sandbox = CONTAINER_OF(observer, struct root_sandbox, watch);
    sandbox->users--;
    sandbox->announced = announced;
    if (!table.closed) {
        sandbox->poll.on_prepared = on_polled;
        root_sandbox_prepare(sandbox, &sandbox->poll);
    }
}

static void poll_sandbox(struct root_sandbox *sandbox)
{
    sandbox->polling = true;
    sandbox->watch.on_added = on_watched;
    sandbox->users++;
    if (sandbox->policy_files.policy.enabled || !sandbox->policy_files.has_policy ||
        sandbox->watcher != NULL) {
        policy_watch_add(policy_files_paths_to_watch(&sandbox->policy_files), &sandbox->watch);
    } else {
        on_watched(&sandbox->watch, false);
    }
}

static void on_timer(uv_timer_t *timer)
{
    (void)timer;
    struct root_sandbox *sandbox = NULL;
    TAILQ_FOREACH (sandbox, &table.sandboxes, link) {
        if (sandbox->polling) {
            poll_within(POLL_MS);
        } else if (is_in_use(sandbox) || sandbox == root_table_latest()) {
            poll_sandbox(sandbox);
        }
    }
}

static void on_announcement(void)
{
    poll_within(SETTLE_MS);
}

void root_table_poll(void)
{
    poll_within(POLL_MS);
}

static void on_reloaded(struct root_sandbox_waiter *waiter, const char *fault)
{
    (void)fault;
    table.reloads--;
    free(waiter);
}

void sandbox_reload(void)
{
    struct root_sandbox *sandbox = NULL;
    TAILQ_FOREACH (sandbox, &table.sandboxes, link) {
        if (sandbox->network != NULL && !table.closed) {
            struct root_sandbox_waiter *const waiter = memory_zeroed(sizeof *waiter);
            waiter->on_prepared = on_reloaded;
            table.reloads++;
            root_sandbox_prepare(sandbox, waiter);
        }
    }
}

bool sandbox_is_reloading(void)
{
    return table.reloads > 0;
}

struct port_list sandbox_published_ports(const char *root)
{
    const struct root_sandbox *const sandbox = root_table_find(root);
    return sandbox != NULL && sandbox->network != NULL ? network_published_ports(sandbox->network)
                                                       : (struct port_list){0};
}

struct inspection {
    struct root_sandbox_waiter waiter;
    const char *fault;
    bool done;
};

static void on_inspected(struct root_sandbox_waiter *waiter, const char *fault)
{
    struct inspection *const inspection = CONTAINER_OF(waiter, struct inspection, waiter);
    inspection->fault = fault;
    inspection->done = true;
}

struct sandbox_status sandbox_inspect(const char *root)
{
    struct root_sandbox *const sandbox = root_table_obtain(root);
    struct inspection inspection = {.waiter = {.on_prepared = on_inspected, .retry = true}};
    root_sandbox_prepare(sandbox, &inspection.waiter);
    while (!inspection.done) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    return inspection.fault != NULL
               ? (struct sandbox_status){.state = SANDBOX_ERROR, .problem = inspection.fault}
               : root_sandbox_status(sandbox);
}

void sandbox_watch(const char *root, struct sandbox_watcher *watcher)
{
    root_table_obtain(root)->watcher = watcher;
    root_table_poll();
}

void root_table_open(void (*changed)(struct root_sandbox *sandbox))
{
    table.on_change = changed;
    policy_watch_open(on_announcement);
    uv_timer_init(uv_default_loop(), &table.timer);
    uv_unref((uv_handle_t *)&table.timer);
    struct root_sandbox *const sandbox = root_table_obtain("/");
    bool has_file = false;
    for (size_t index = 0; index < sandbox->policy_files.global_count; index++) {
        reload_read_now(sandbox->policy_files.files[index]);
        has_file |= sandbox->policy_files.files[index]->version > 0;
    }
    /* With no file, no thread is started. */
    sandbox->policy_files.has_policy = true;
    if (has_file) {
        sandbox_inspect("/");
        root_table_poll();
    }
}

void root_table_close(void)
{
    table.closed = true;
    uv_timer_stop(&table.timer);
    policy_watch_close();
    for (struct root_sandbox *sandbox = TAILQ_FIRST(&table.sandboxes), *next; sandbox != NULL;
         sandbox = next) {
        next = TAILQ_NEXT(sandbox, link);
        namespaces_stop_launcher(&sandbox->namespaces);
        if (sandbox->users == 0) {
            remove_sandbox(sandbox);
        }
    }
}
