#include "host/layers/sandbox/sites.h"

#include <string.h>
#include <uv.h>

enum {
    /* An editor's save is several changes, which are read together. */
    SETTLE_MS = 20,
    POLL_MS = 200,
    /* For the one change that is not announced: a new .sonbal folder above a root. */
    SLOW_POLL_MS = 5000,
};

static struct {
    TAILQ_HEAD(site_list, site) sites; /* The latest first. */
    size_t count;
    uv_timer_t timer;
    void (*on_change)(struct site *site);
    bool closed;
} table = {.sites = TAILQ_HEAD_INITIALIZER(table.sites)};

static void on_change(struct site *site)
{
    table.on_change(site);
    if (site->watcher != NULL) {
        const struct sandbox_status status = site_status(site);
        site->watcher->on_change(site->watcher, &status);
    }
}

static void remove_site(struct site *site)
{
    TAILQ_REMOVE(&table.sites, site, link);
    table.count--;
    site_free(site);
}

/* If all are in use, which the slots bound, the table grows. */
static void make_room(void)
{
    struct site *site = TAILQ_LAST(&table.sites, site_list);
    while (site != NULL && (site->users > 0 || site->watcher != NULL)) {
        site = TAILQ_PREV(site, site_list, link);
    }
    if (table.count > WORKSPACES_MAX && site != NULL) {
        remove_site(site);
    }
}

struct site *sites_obtain(const char *root)
{
    struct site *site = TAILQ_FIRST(&table.sites);
    while (site != NULL && strcmp(site->root, root) != 0) {
        site = TAILQ_NEXT(site, link);
    }
    if (site != NULL) {
        TAILQ_REMOVE(&table.sites, site, link);
    } else {
        make_room();
        site = site_create(root);
        site->on_change = on_change;
        table.count++;
    }
    TAILQ_INSERT_HEAD(&table.sites, site, link);
    return site;
}

struct site *sites_latest(void)
{
    return TAILQ_FIRST(&table.sites);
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

static bool is_in_use(const struct site *site)
{
    return site->users > 0 || site->watcher != NULL;
}

static void on_polled(struct site_waiter *waiter, const char *fault)
{
    struct site *const site = waiter->site;
    site->polling = false;
    /* The waiter itself is one user. */
    if (site->users > 1 || site->watcher != NULL) {
        poll_within(site->announced && fault == NULL ? SLOW_POLL_MS : POLL_MS);
    }
}

/* The files are read after their watches are in place, so that no change falls in between. */
static void on_watched(struct policy_watch_observer *observer, bool announced)
{
    struct site *const site = CONTAINER_OF(observer, struct site, watch);
    site->users--;
    site->announced = announced;
    if (!table.closed) {
        site->poll.on_prepared = on_polled;
        site_prepare(site, &site->poll);
    }
}

static void poll_site(struct site *site)
{
    site->polling = true;
    site->watch.on_added = on_watched;
    site->users++;
    if (site->stack.policy.enabled || !site->stack.has_policy || site->watcher != NULL) {
        policy_watch_add(stack_paths_to_watch(&site->stack), &site->watch);
    } else {
        on_watched(&site->watch, false);
    }
}

static void on_timer(uv_timer_t *timer)
{
    (void)timer;
    struct site *site = NULL;
    TAILQ_FOREACH (site, &table.sites, link) {
        if (site->polling) {
            poll_within(POLL_MS);
        } else if (is_in_use(site) || site == sites_latest()) {
            poll_site(site);
        }
    }
}

static void on_announcement(void)
{
    poll_within(SETTLE_MS);
}

void sites_poll(void)
{
    poll_within(POLL_MS);
}

struct inspection {
    struct site_waiter waiter;
    const char *fault;
    bool done;
};

static void on_inspected(struct site_waiter *waiter, const char *fault)
{
    struct inspection *const inspection = CONTAINER_OF(waiter, struct inspection, waiter);
    inspection->fault = fault;
    inspection->done = true;
}

struct sandbox_status sandbox_inspect(const char *root)
{
    struct site *const site = sites_obtain(root);
    struct inspection inspection = {.waiter = {.on_prepared = on_inspected, .retry = true}};
    site_prepare(site, &inspection.waiter);
    while (!inspection.done) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    return inspection.fault != NULL
               ? (struct sandbox_status){.state = SANDBOX_ERROR, .problem = inspection.fault}
               : site_status(site);
}

void sandbox_watch(const char *root, struct sandbox_watcher *watcher)
{
    sites_obtain(root)->watcher = watcher;
    sites_poll();
}

void sites_open(void (*changed)(struct site *site))
{
    table.on_change = changed;
    policy_watch_open(on_announcement);
    uv_timer_init(uv_default_loop(), &table.timer);
    uv_unref((uv_handle_t *)&table.timer);
    struct site *const site = sites_obtain("/");
    live_read_now(site->stack.files[0]);
    /* With no file, no thread is started. */
    site->stack.has_policy = true;
    if (site->stack.files[0]->version > 0) {
        sandbox_inspect("/");
        sites_poll();
    }
}

void sites_close(void)
{
    table.closed = true;
    uv_timer_stop(&table.timer);
    policy_watch_close();
    for (struct site *site = TAILQ_FIRST(&table.sites), *next; site != NULL; site = next) {
        next = TAILQ_NEXT(site, link);
        space_cancel(&site->space);
        if (site->users == 0) {
            remove_site(site);
        }
    }
}
