#include "host/layers/sandbox/root_sandbox.h"

#include "host/layers/sandbox/access.h"
#include "host/layers/sandbox/inner_projects.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Once a sandbox has worked, a failure may be a command's doing, and never lets work out. */
static bool has_worked;

static bool has_root(const struct root_sandbox *sandbox)
{
    return strcmp(sandbox->root, "/") != 0;
}

static int make_socket(struct socket_source *source, int family, int type, int protocol)
{
    return namespaces_socket(&CONTAINER_OF(source, struct root_sandbox, source)->namespaces, family,
                             type, protocol);
}

static void finish_waiter(struct root_sandbox_waiter *waiter, const char *fault)
{
    struct root_sandbox *const sandbox = waiter->sandbox;
    waiter->on_prepared(waiter, fault);
    sandbox->users--;
}

static void set_namespaces_problem(struct root_sandbox *sandbox, char *problem)
{
    if (problem != NULL && (sandbox->namespaces_problem == NULL ||
                            strcmp(problem, sandbox->namespaces_problem) != 0)) {
        log_warning("the sandbox is unavailable: %s", problem);
    }
    free(sandbox->namespaces_problem);
    sandbox->namespaces_problem = problem;
}

static void on_built(struct namespaces *namespaces, char *problem)
{
    struct root_sandbox *const sandbox = CONTAINER_OF(namespaces, struct root_sandbox, namespaces);
    set_namespaces_problem(sandbox, problem);
    sandbox->namespaces_state = problem == NULL ? NAMESPACES_READY : NAMESPACES_FAILED;
    has_worked |= problem == NULL;
    if (problem == NULL && has_root(sandbox)) {
        sandbox->network = network_open(&sandbox->source);
        sandbox->network_is_current = false;
        if (!network_open_to_all(sandbox->network)) {
            log_warning("only programs that use the proxy can leave the sandbox, because its "
                        "routes cannot be set up: %s; use a kernel with CONFIG_IP_MULTIPLE_TABLES",
                        strerror(errno));
        }
    } else {
        namespaces_close(namespaces);
    }
    while (!TAILQ_EMPTY(&sandbox->waiters)) {
        struct root_sandbox_waiter *const waiter = TAILQ_FIRST(&sandbox->waiters);
        TAILQ_REMOVE(&sandbox->waiters, waiter, link);
        finish_waiter(waiter, NULL);
    }
}

struct root_sandbox *root_sandbox_create(const char *root)
{
    struct root_sandbox *const sandbox = memory_zeroed(sizeof *sandbox);
    sandbox->root = memory_copy_text(root);
    sandbox->namespaces.on_built = on_built;
    sandbox->source.make = make_socket;
    TAILQ_INIT(&sandbox->waiters);
    policy_files_open(&sandbox->policy_files, root);
    return sandbox;
}

static void drop_namespaces(struct root_sandbox *sandbox)
{
    if (sandbox->network != NULL) {
        network_close(sandbox->network);
        sandbox->network = NULL;
    }
    namespaces_close(&sandbox->namespaces);
    sandbox->namespaces_state = NAMESPACES_NONE;
}

void root_sandbox_free(struct root_sandbox *sandbox)
{
    drop_namespaces(sandbox);
    free(sandbox->namespaces_problem);
    policy_files_close(&sandbox->policy_files);
    free(sandbox->root);
    free(sandbox);
}

void root_sandbox_configure_network(struct root_sandbox *sandbox)
{
    if (sandbox->network != NULL && !sandbox->network_is_current) {
        sandbox->network_is_current = true;
        const bool own = sandbox->policy_files.policy.enabled &&
                         policy_isolates_network(&sandbox->policy_files.policy);
        struct hostname_rules rules = policy_hostname_rules(&sandbox->policy_files.policy);
        rules.allow_options = access_command_options(sandbox->root);
        /* Commands that have the host's network listen on the published ports themselves. */
        network_configure(sandbox->network, &rules,
                          own ? &sandbox->policy_files.policy.published
                              : &(const struct port_list){0});
        hostname_rules_free(&rules);
    }
}

static void on_new_policy(struct root_sandbox *sandbox)
{
    if (sandbox->namespaces_state == NAMESPACES_FAILED) {
        sandbox->namespaces_state = NAMESPACES_NONE;
    } else if (sandbox->namespaces_state == NAMESPACES_READY) {
        set_namespaces_problem(sandbox, NULL);
    }
    sandbox->network_is_current = false;
    root_sandbox_configure_network(sandbox);
    sandbox->on_change(sandbox);
}

void root_sandbox_update(struct root_sandbox *sandbox)
{
    if (policy_files_update(&sandbox->policy_files, sandbox->root)) {
        on_new_policy(sandbox);
    }
}

static void build_namespaces(struct root_sandbox *sandbox)
{
    char *const home = has_root(sandbox) ? sandbox_home(sandbox->root) : NULL;
    const struct namespaces_request request = {sandbox->root,
                                               sandbox->policy_files.policy.bubblewrap, home};
    sandbox->namespaces_state = NAMESPACES_BUILDING;
    char *const problem = namespaces_build(&sandbox->namespaces, &request);
    free(home);
    if (problem != NULL) {
        on_built(&sandbox->namespaces, problem);
    }
}

enum { SEARCH_MS = 20 * 1000 };

struct inner_search {
    struct offload offload;
    struct root_sandbox_waiter *waiter;
    char *root;
    struct strings found;
};

static void run_search(struct offload *offload)
{
    struct inner_search *const search = CONTAINER_OF(offload, struct inner_search, offload);
    search->found = inner_projects_find(search->root);
}

static void on_searched(struct offload *offload, bool timed_out)
{
    const struct inner_search *const search = CONTAINER_OF(offload, struct inner_search, offload);
    struct reload_reader *const reader = &search->waiter->reader;
    struct policy_files *const policy_files = &search->waiter->sandbox->policy_files;
    if (!timed_out) {
        policy_files_add_inner(policy_files, &search->found);
    }
    if (timed_out || !policy_files_read(policy_files, reader)) {
        reader->on_read(reader, false);
    }
}

static void release_search(struct offload *offload)
{
    struct inner_search *const search = CONTAINER_OF(offload, struct inner_search, offload);
    strings_free(&search->found);
    free(search->root);
    free(search);
}

/* Reads the files again once the projects under the root are among them. */
static void search_inner(struct root_sandbox_waiter *waiter)
{
    struct inner_search *const search = memory_allocate(sizeof *search);
    *search = (struct inner_search){
        .offload = {.run = run_search, .done = on_searched, .release = release_search},
        .waiter = waiter,
        .root = memory_copy_text(waiter->sandbox->root)};
    offload_perform(&search->offload, SEARCH_MS);
}

static void on_read(struct reload_reader *reader, bool complete)
{
    struct root_sandbox_waiter *const waiter =
        CONTAINER_OF(reader, struct root_sandbox_waiter, reader);
    struct root_sandbox *const sandbox = waiter->sandbox;
    if (!complete) {
        finish_waiter(waiter, "the disk did not answer while sandbox.json was being looked for; "
                              "check the workspace's disk, and try again");
        return;
    }
    root_sandbox_update(sandbox);
    if (sandbox->policy_files.policy.enabled && has_root(sandbox) &&
        !sandbox->policy_files.has_inner) {
        search_inner(waiter);
        return;
    }
    if (!sandbox->policy_files.has_policy || !sandbox->policy_files.policy.enabled ||
        sandbox->namespaces_state == NAMESPACES_READY ||
        (sandbox->namespaces_state == NAMESPACES_FAILED && !waiter->retry)) {
        finish_waiter(waiter, NULL);
        return;
    }
    TAILQ_INSERT_TAIL(&sandbox->waiters, waiter, link);
    if (sandbox->namespaces_state != NAMESPACES_BUILDING) {
        build_namespaces(sandbox);
    }
}

void root_sandbox_prepare(struct root_sandbox *sandbox, struct root_sandbox_waiter *waiter)
{
    waiter->sandbox = sandbox;
    waiter->reader.on_read = on_read;
    sandbox->users++;
    if (!policy_files_read(&sandbox->policy_files, &waiter->reader)) {
        on_read(&waiter->reader, false);
    }
}

struct sandbox_status root_sandbox_status(const struct root_sandbox *sandbox)
{
    struct sandbox_status status = {
        .policy = sandbox->policy_files.has_policy ? &sandbox->policy_files.policy : NULL,
        .problem = policy_files_problem(&sandbox->policy_files)};
    const bool on = sandbox->policy_files.has_policy && sandbox->policy_files.policy.enabled;
    if (on && sandbox->namespaces_problem != NULL && sandbox->namespaces_state != NAMESPACES_NONE) {
        status.state = SANDBOX_UNAVAILABLE;
        status.problem = sandbox->namespaces_problem;
    } else if (status.problem != NULL) {
        status.state = SANDBOX_ERROR;
    } else if (on) {
        status.state =
            sandbox->namespaces_state == NAMESPACES_READY ? SANDBOX_ACTIVE : SANDBOX_APPLYING;
    }
    return status;
}

bool root_sandbox_requires_sandbox(const struct root_sandbox *sandbox)
{
    return sandbox->policy_files.policy.enabled &&
           (has_worked || !sandbox->policy_files.policy.run_if_unavailable);
}

void root_sandbox_note_ending(struct root_sandbox *sandbox, const struct ending *ending)
{
    set_namespaces_problem(
        sandbox, ending->kind == ENDING_SANDBOX_FAILED ? memory_copy_text(ending->detail) : NULL);
    /* The namespaces may be from before the root's file system was mounted. */
    if (ending->kind == ENDING_ROOT_REPLACED && sandbox->users == 1) {
        drop_namespaces(sandbox);
    }
}
