#include "host/layers/sandbox/sandboxed_work.h"
#include "host/layers/sandbox/command_asker.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/layers/sandbox/hints.h"
#include "host/layers/sandbox/mount_rules.h"
#include "host/layers/sandbox/root_table.h"
#include "host/layers/sandbox/sensitive.h"
#include "runtime/egress/proxy.h"
#include "runtime/system/sockets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct sandboxed_work {
    struct attachment attachment;
    struct root_sandbox_waiter waiter;
    struct work *work;
    struct root_sandbox *sandbox; /* While the work is sandboxed and live. */
    struct sandboxed_task task;
    struct proxy *proxy;
    struct refusals refusals;
    struct proxy_command command;
    struct command_asker asker;
    bool fell_back;
    struct strings notes;
    char *settings_file; /* The global sandbox.json, if the work has a proxy. */
};

static const char unavailable[] = "sandbox_unavailable";

bool sandbox_covers(const struct work *work)
{
    return work->route != NULL;
}

static struct sandboxed_work *sandboxed_work_of(const struct work *work)
{
    return sandbox_covers(work) ? CONTAINER_OF(work->route, struct sandboxed_work, task.route)
                                : NULL;
}

pid_t sandboxed_work_process(const struct work *work)
{
    return work->state == WORK_RUNNING && sandbox_covers(work)
               ? namespaces_process_of(&sandboxed_work_of(work)->task)
               : 0;
}

/* A command's process 1 adopts its orphans, so it is an ancestor of every process in the tree. */
const struct work *sandbox_find_work(pid_t process)
{
    enum { DEPTH_MAX = 128 };
    for (unsigned depth = 0; process > 1 && depth < DEPTH_MAX; depth++) {
        for (struct work *work = work_first_live(); work != NULL; work = TAILQ_NEXT(work, link)) {
            if (sandboxed_work_process(work) == process) {
                return work;
            }
        }
        process = system_find_parent(process);
    }
    return NULL;
}

const struct policy *sandbox_policy(const struct work *work)
{
    return root_sandbox_status(sandboxed_work_of(work)->sandbox).policy;
}

const char *sandbox_settings_file(const struct work *work)
{
    return policy_files_global_path(&sandboxed_work_of(work)->sandbox->policy_files);
}

bool sandbox_has_host_network(const struct work *work)
{
    return sandboxed_work_of(work)->task.sandbox_spec.has_host_network;
}

void sandbox_share(struct work *work, const char *source, const char *target)
{
    sandbox_spec_add(&sandboxed_work_of(work)->task.sandbox_spec, MOUNT_RULE_SOURCE, source);
    sandbox_spec_add(&sandboxed_work_of(work)->task.sandbox_spec, MOUNT_RULE_SHARED, target);
}

void sandbox_share_writable(struct work *work, const char *source, const char *target)
{
    sandbox_spec_add(&sandboxed_work_of(work)->task.sandbox_spec, MOUNT_RULE_SOURCE, source);
    sandbox_spec_add(&sandboxed_work_of(work)->task.sandbox_spec, MOUNT_RULE_PRIVATE, target);
}

void sandbox_share_executable(struct work *work, const char *target)
{
    sandbox_spec_add(&sandboxed_work_of(work)->task.sandbox_spec, MOUNT_RULE_EXECUTABLE, target);
}

static void say_each(struct result *result, const struct strings *lines)
{
    for (size_t index = 0; index < lines->count; index++) {
        result_note(result, "%s", lines->items[index]);
    }
}

static void describe(const struct attachment *attachment, struct result *result)
{
    const struct sandboxed_work *const sandboxed =
        CONTAINER_OF(attachment, struct sandboxed_work, attachment);
    const struct work *const work = sandboxed->work;
    const struct strings *const targets = &sandboxed->refusals.targets;
    if (work->state == WORK_REFUSED || work->ending.kind == ENDING_SANDBOX_FAILED) {
        return;
    }
    if (sandboxed->fell_back || sandbox_covers(work)) {
        result_set(result, "sandboxed", json_boolean(!sandboxed->fell_back));
    }
    if (targets->count > 0) {
        result_set(result, "network_denied", value_of_texts(targets));
    }
    say_each(result, &sandboxed->refusals.explanations);
    if (sandboxed->refusals.overflowed) {
        result_note(result, "More connections were refused than are listed.");
    }
    command_asker_describe(&sandboxed->asker, result);
    say_each(result, &sandboxed->command.unreachable);
    if (targets->count > 0 || sandboxed->command.unreachable.count > 0) {
        result_note(result, "The sandbox's network settings are in %s.", sandboxed->settings_file);
    }
    say_each(result, &sandboxed->notes);
    if (work->ending.detail[0] != '\0') {
        result_note(result, "%s", work->ending.detail);
    }
}

static void close_proxy(struct sandboxed_work *sandboxed)
{
    if (sandboxed->proxy != NULL) {
        proxy_close(sandboxed->proxy);
        sandboxed->proxy = NULL;
    }
}

static void examine(struct attachment *attachment)
{
    struct sandboxed_work *const sandboxed =
        CONTAINER_OF(attachment, struct sandboxed_work, attachment);
    if (sandboxed->sandbox == NULL) {
        work_examined(sandboxed->work);
        return;
    }
    close_proxy(sandboxed);
    hints_gather(&(struct hints_request){sandboxed->work, sandboxed->sandbox, &sandboxed->command,
                                         &sandboxed->notes});
}

static void on_gone(struct attachment *attachment)
{
    struct sandboxed_work *const sandboxed =
        CONTAINER_OF(attachment, struct sandboxed_work, attachment);
    close_proxy(sandboxed);
    if (sandboxed->sandbox != NULL && sandboxed->work->state == WORK_ENDED) {
        root_sandbox_note_ending(sandboxed->sandbox, &sandboxed->work->ending);
    }
    if (sandboxed->sandbox != NULL) {
        sandboxed->sandbox->users--;
    }
    sandboxed->sandbox = NULL;
    strings_free(&sandboxed->task.sandbox_spec.mount_rules);
}

static void release(struct attachment *attachment)
{
    struct sandboxed_work *const sandboxed =
        CONTAINER_OF(attachment, struct sandboxed_work, attachment);
    refusals_free(&sandboxed->refusals);
    command_asker_free(&sandboxed->asker);
    strings_free(&sandboxed->command.unreachable);
    strings_free(&sandboxed->notes);
    free(sandboxed->settings_file);
    free(sandboxed);
}

static pid_t find_process(const struct proxy_command *command)
{
    return namespaces_process_of(&CONTAINER_OF(command, struct sandboxed_work, command)->task);
}

static bool open_proxy(struct sandboxed_work *sandboxed)
{
    uint16_t port = 0;
    /* Work with its own output has no result, so its refusals are logged. */
    const struct task_streams *const streams = sandboxed->work->streams;
    struct refusals *const refusals =
        streams == NULL || streams->output < 0 ? &sandboxed->refusals : NULL;
    root_sandbox_configure_network(sandboxed->sandbox);
    sandboxed->proxy = proxy_open(sandboxed->sandbox->network, refusals, &port);
    if (sandboxed->proxy == NULL) {
        return false;
    }
    sandboxed->settings_file =
        memory_copy_text(policy_files_global_path(&sandboxed->sandbox->policy_files));
    sandboxed->command.process = find_process;
    command_asker_open(&sandboxed->asker, sandboxed->work, sandboxed->sandbox);
    sandboxed->command.asker = &sandboxed->asker.asker;
    proxy_serve_command(sandboxed->proxy, &sandboxed->command);
    struct strings variables = {0};
    proxy_environment(port, sandboxed->sandbox->policy_files.policy.network == NETWORK_ALLOWED,
                      &variables);
    environment_apply(&sandboxed->work->environment, &variables);
    strings_free(&variables);
    return true;
}

/* Without a forwarded port, a command would take another program for the host's service. */
static void continue_if_ports_work(struct sandboxed_work *sandboxed)
{
    struct strings forwarded = {0};
    if (sandboxed->proxy != NULL) {
        network_list_failures(sandboxed->sandbox->network, &sandboxed->notes, &forwarded);
    }
    if (forwarded.count > 0) {
        work_refuse(sandboxed->work, unavailable, "%s", forwarded.items[0]);
    } else {
        work_continue(sandboxed->work);
    }
    strings_free(&forwarded);
}

static void confine(struct sandboxed_work *sandboxed, struct root_sandbox *sandbox)
{
    struct work *const work = sandboxed->work;
    const bool command = work->options.kind == TASK_COMMAND;
    const bool own_network = !command || policy_isolates_network(&sandbox->policy_files.policy);
    sandboxed->sandbox = sandbox;
    sandbox->users++;
    root_table_poll();
    namespaces_admit(&sandbox->namespaces, &sandboxed->task);
    sandboxed->task.sandbox_spec.has_host_network = !own_network;
    work->route = &sandboxed->task.route;
    work->sandboxed = true;
    work->denied_targets = &sandboxed->refusals.targets;
    if (strcmp(work->workspace->alias, work->root) != 0) {
        sandbox_spec_add(&sandboxed->task.sandbox_spec, MOUNT_RULE_ALIAS, work->workspace->alias);
    }
    environment_set(&work->environment, "HOME", mount_rules_home());
    policy_files_keep_folders(&sandbox->policy_files, &sandboxed->task.sandbox_spec);
    if (!mount_rules_add(sandbox, &sandboxed->task.sandbox_spec)) {
        work_refuse(work, unavailable, "the rules name too many paths; name folders instead");
    } else if (command && own_network && !open_proxy(sandboxed)) {
        work_refuse(work, unavailable, "cannot open the sandbox's proxy: %s; try again",
                    strerror(errno));
    } else {
        continue_if_ports_work(sandboxed);
    }
}

static void on_prepared(struct root_sandbox_waiter *waiter, const char *fault)
{
    struct sandboxed_work *const sandboxed = CONTAINER_OF(waiter, struct sandboxed_work, waiter);
    struct root_sandbox *const sandbox = waiter->sandbox;
    struct work *const work = sandboxed->work;
    const struct sandbox_status status = root_sandbox_status(sandbox);
    char *const bad_root =
        sandbox->policy_files.policy.enabled ? sensitive_check_root(sandbox->root) : NULL;
    if (status.state == SANDBOX_ERROR) {
        strings_take(&sandboxed->notes,
                     text_format("Earlier sandbox settings applied: %s", status.problem));
    }
    policy_files_list_unverified(&sandbox->policy_files, &sandboxed->notes);
    if (fault != NULL || status.policy == NULL) {
        work_refuse(work, unavailable, "%s", fault != NULL ? fault : status.problem);
    } else if (bad_root != NULL) {
        work_refuse(work, "root_not_allowed", "%s", bad_root);
    } else if (!sandbox->policy_files.policy.enabled || work->is_own_helper) {
        work_continue(work);
    } else if (sandbox->namespaces_state == NAMESPACES_READY) {
        confine(sandboxed, sandbox);
    } else if (root_sandbox_requires_sandbox(sandbox)) {
        work_refuse(work, unavailable, "%s", sandbox->namespaces_problem);
    } else {
        sandboxed->fell_back = true;
        strings_take(&sandboxed->notes,
                     text_format("sandboxed: false, because %s", status.problem));
        work_continue(work);
    }
    free(bad_root);
}

void sandboxed_work_admit(struct work *work)
{
    if (work->purpose == WORK_FOR_HOST_TOOL) {
        work_continue(work);
        return;
    }
    struct sandboxed_work *const sandboxed = memory_zeroed(sizeof *sandboxed);
    sandboxed->attachment = (struct attachment){
        .describe = describe, .examine = examine, .on_gone = on_gone, .release = release};
    sandboxed->waiter = (struct root_sandbox_waiter){.on_prepared = on_prepared, .retry = true};
    sandboxed->work = work;
    work_attach(work, &sandboxed->attachment);
    root_sandbox_prepare(root_table_obtain(work->root), &sandboxed->waiter);
}

void sandboxed_work_review_all(struct root_sandbox *sandbox)
{
    const bool filtered = sandbox->policy_files.policy.enabled &&
                          policy_isolates_network(&sandbox->policy_files.policy);
    for (struct work *work = work_first_live(); filtered && work != NULL;
         work = TAILQ_NEXT(work, link)) {
        struct sandboxed_work *const sandboxed = sandboxed_work_of(work);
        if (sandboxed != NULL && sandboxed->sandbox == sandbox && !work->cancelled &&
            sandbox_has_host_network(work)) {
            strings_add(&sandboxed->notes,
                        "The sandbox ended this command, which had the host's "
                        "network, because the mode was tightened. Start it again.");
            work_cancel(work);
        }
    }
}
