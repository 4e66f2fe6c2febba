#include "host/layers/sandbox/site.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>

/* Once a sandbox has worked, a failure may be a command's doing, and never lets work out. */
static bool has_worked;

static bool has_root(const struct site *site)
{
    return strcmp(site->root, "/") != 0;
}

static int make_socket(struct socket_source *source, int family)
{
    return space_socket(&CONTAINER_OF(source, struct site, source)->space, family);
}

static void finish_waiter(struct site_waiter *waiter, const char *fault)
{
    struct site *const site = waiter->site;
    waiter->on_prepared(waiter, fault);
    site->users--;
}

static void set_space_problem(struct site *site, char *problem)
{
    if (problem != NULL &&
        (site->space_problem == NULL || strcmp(problem, site->space_problem) != 0)) {
        log_warning("the sandbox is unavailable: %s", problem);
    }
    free(site->space_problem);
    site->space_problem = problem;
}

static void on_built(struct space *space, char *problem)
{
    struct site *const site = CONTAINER_OF(space, struct site, space);
    set_space_problem(site, problem);
    site->space_state = problem == NULL ? SPACE_READY : SPACE_FAILED;
    has_worked |= problem == NULL;
    if (problem == NULL && has_root(site)) {
        site->network = network_open(&site->source);
        site->network_is_current = false;
    } else {
        space_close(space);
    }
    while (!TAILQ_EMPTY(&site->waiters)) {
        struct site_waiter *const waiter = TAILQ_FIRST(&site->waiters);
        TAILQ_REMOVE(&site->waiters, waiter, link);
        finish_waiter(waiter, NULL);
    }
}

struct site *site_create(const char *root)
{
    struct site *const site = memory_zeroed(sizeof *site);
    site->root = memory_copy_text(root);
    site->space.on_built = on_built;
    site->source.make = make_socket;
    TAILQ_INIT(&site->waiters);
    stack_open(&site->stack, root);
    return site;
}

static void drop_space(struct site *site)
{
    if (site->network != NULL) {
        network_close(site->network);
        site->network = NULL;
    }
    space_close(&site->space);
    site->space_state = SPACE_NONE;
}

void site_free(struct site *site)
{
    drop_space(site);
    free(site->space_problem);
    stack_close(&site->stack);
    free(site->root);
    free(site);
}

void site_configure_network(struct site *site)
{
    if (site->network != NULL && !site->network_is_current) {
        site->network_is_current = true;
        const bool own = site->stack.policy.enabled && policy_isolates_network(&site->stack.policy);
        struct host_rules rules = policy_host_rules(&site->stack.policy);
        /* Commands that have the host's network listen on the published ports themselves. */
        network_configure(site->network, &rules,
                          own ? &site->stack.policy.published : &(const struct port_list){0});
        host_rules_free(&rules);
    }
}

static void on_new_policy(struct site *site)
{
    if (site->space_state == SPACE_FAILED) {
        site->space_state = SPACE_NONE;
    } else if (site->space_state == SPACE_READY) {
        set_space_problem(site, NULL);
    }
    site->network_is_current = false;
    site_configure_network(site);
    site->on_change(site);
}

static void build_space(struct site *site)
{
    static const char *const passed[] = {"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"};
    struct strings environment = {0};
    environment_set(&environment, "HOME", folders()->home);
    for (size_t index = 0; index < COUNT_OF(passed); index++) {
        const char *const value = getenv(passed[index]);
        if (value != NULL) {
            environment_set(&environment, passed[index], value);
        }
    }
    char *const home = has_root(site) ? sandbox_home(site->root) : NULL;
    const struct space_request request = {site->root, site->stack.policy.bubblewrap, home,
                                          environment.items};
    site->space_state = SPACE_BUILDING;
    char *const problem = space_build(&site->space, &request);
    strings_free(&environment);
    free(home);
    if (problem != NULL) {
        on_built(&site->space, problem);
    }
}

static void on_read(struct live_reader *reader, bool complete)
{
    struct site_waiter *const waiter = CONTAINER_OF(reader, struct site_waiter, reader);
    struct site *const site = waiter->site;
    if (!complete) {
        finish_waiter(waiter, "the disk did not answer while sandbox.json was being looked for; "
                              "check the workspace's disk, and try again");
        return;
    }
    if (stack_update(&site->stack, site->root)) {
        on_new_policy(site);
    }
    if (!site->stack.has_policy || !site->stack.policy.enabled ||
        site->space_state == SPACE_READY || (site->space_state == SPACE_FAILED && !waiter->retry)) {
        finish_waiter(waiter, NULL);
        return;
    }
    TAILQ_INSERT_TAIL(&site->waiters, waiter, link);
    if (site->space_state != SPACE_BUILDING) {
        build_space(site);
    }
}

void site_prepare(struct site *site, struct site_waiter *waiter)
{
    waiter->site = site;
    waiter->reader.on_read = on_read;
    site->users++;
    if (!stack_read(&site->stack, &waiter->reader)) {
        on_read(&waiter->reader, false);
    }
}

struct sandbox_status site_status(const struct site *site)
{
    struct sandbox_status status = {.policy = site->stack.has_policy ? &site->stack.policy : NULL,
                                    .problem = stack_problem(&site->stack)};
    const bool on = site->stack.has_policy && site->stack.policy.enabled;
    if (on && site->space_problem != NULL && site->space_state != SPACE_NONE) {
        status.state = SANDBOX_UNAVAILABLE;
        status.problem = site->space_problem;
    } else if (status.problem != NULL) {
        status.state = SANDBOX_ERROR;
    } else if (on) {
        status.state = site->space_state == SPACE_READY ? SANDBOX_ACTIVE : SANDBOX_APPLYING;
    }
    return status;
}

bool site_requires_sandbox(const struct site *site)
{
    return site->stack.policy.enabled && (has_worked || !site->stack.policy.run_if_unavailable);
}

void site_note_ending(struct site *site, const struct ending *ending)
{
    set_space_problem(site, ending->kind == ENDING_SANDBOX_FAILED ? space_explain(ending) : NULL);
    /* The space may be from before the root's file system was mounted. */
    if (ending->kind == ENDING_ROOT_REPLACED && site->users == 1) {
        drop_space(site);
    }
}
