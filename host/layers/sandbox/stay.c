#include "host/layers/sandbox/stay.h"

#include "host/base/config/settings.h"
#include "host/layers/sandbox/hints.h"
#include "host/layers/sandbox/sites.h"
#include "host/layers/sandbox/terms.h"
#include "runtime/egress/proxy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct stay {
    struct attachment attachment;
    struct site_waiter waiter;
    struct work *work;
    struct site *site; /* While the work is sandboxed and live. */
    struct confinement confinement;
    struct proxy *proxy;
    struct refusals refusals;
    bool fell_back;
    struct strings notes;
};

static const char unavailable[] = "sandbox_unavailable";

bool sandbox_covers(const struct work *work)
{
    return work->confinement != NULL;
}

static struct stay *stay_of(const struct work *work)
{
    return sandbox_covers(work) ? CONTAINER_OF(work->confinement, struct stay, confinement) : NULL;
}

const struct policy *sandbox_policy(const struct work *work)
{
    return site_status(stay_of(work)->site).policy;
}

void sandbox_share(struct work *work, const char *source, const char *target)
{
    confinement_add(&stay_of(work)->confinement, TERM_SOURCE, source);
    confinement_add(&stay_of(work)->confinement, TERM_SHARED, target);
}

void sandbox_share_executable(struct work *work, const char *target)
{
    confinement_add(&stay_of(work)->confinement, TERM_EXECUTABLE, target);
}

static void say_each(struct result *result, const struct strings *lines)
{
    for (size_t index = 0; index < lines->count; index++) {
        result_note(result, "%s", lines->items[index]);
    }
}

static void describe(const struct attachment *attachment, struct result *result)
{
    const struct stay *const stay = CONTAINER_OF(attachment, struct stay, attachment);
    const struct work *const work = stay->work;
    const struct strings *const targets = &stay->refusals.targets;
    if (work->state == WORK_REFUSED || work->ending.kind == ENDING_SANDBOX_FAILED) {
        return;
    }
    if (stay->fell_back || sandbox_covers(work)) {
        result_set(result, "sandboxed", json_boolean(!stay->fell_back));
    }
    if (targets->count > 0) {
        json_t *const list = json_array();
        for (size_t index = 0; index < targets->count; index++) {
            json_array_append_new(list, json_string(targets->items[index]));
        }
        result_set(result, "network_denied", list);
    }
    say_each(result, &stay->refusals.explanations);
    if (stay->refusals.overflowed) {
        result_note(result, "More connections were refused than are listed.");
    }
    say_each(result, &stay->notes);
    if (sandbox_covers(work)) {
        hints_add(work, result);
    }
    if (work->ending.detail[0] != '\0') {
        result_note(result, "%s", work->ending.detail);
    }
}

static void on_gone(struct attachment *attachment)
{
    struct stay *const stay = CONTAINER_OF(attachment, struct stay, attachment);
    if (stay->proxy != NULL) {
        proxy_close(stay->proxy);
    }
    if (stay->site != NULL && stay->work->state == WORK_ENDED) {
        site_note_ending(stay->site, &stay->work->ending);
    }
    if (stay->site != NULL) {
        stay->site->users--;
    }
    stay->proxy = NULL;
    stay->site = NULL;
    strings_free(&stay->confinement.terms);
}

static void release(struct attachment *attachment)
{
    struct stay *const stay = CONTAINER_OF(attachment, struct stay, attachment);
    refusals_free(&stay->refusals);
    strings_free(&stay->notes);
    free(stay);
}

static bool open_proxy(struct stay *stay)
{
    uint16_t port = 0;
    /* Work with its own output has no result, so its refusals are logged. */
    const struct task_streams *const streams = stay->work->streams;
    struct refusals *const refusals =
        streams == NULL || streams->output < 0 ? &stay->refusals : NULL;
    site_configure_network(stay->site);
    stay->proxy = proxy_open(stay->site->network, refusals, &port);
    if (stay->proxy == NULL) {
        return false;
    }
    struct strings variables = {0};
    proxy_environment(port, stay->site->stack.policy.network == NETWORK_ALLOWED, &variables);
    environment_apply(&stay->work->environment, &variables);
    strings_free(&variables);
    return true;
}

static void confine(struct stay *stay, struct site *site)
{
    struct work *const work = stay->work;
    const bool command = work->options.kind == TASK_COMMAND;
    const bool own_network = !command || policy_isolates_network(&site->stack.policy);
    stay->site = site;
    site->users++;
    sites_poll();
    space_lend(&site->space, own_network, &stay->confinement);
    work->confinement = &stay->confinement;
    work->sandboxed = true;
    work->denied_hosts = &stay->refusals.targets;
    environment_set(&work->environment, "HOME", terms_home());
    stack_keep_folders(&site->stack, &stay->confinement);
    if (!terms_add(site, &stay->confinement)) {
        work_refuse(work, unavailable, "the rules name too many paths; name folders instead");
    } else if (command && own_network && !open_proxy(stay)) {
        work_refuse(work, unavailable, "cannot open the sandbox's proxy: %s; try again",
                    strerror(errno));
    } else {
        work_continue(work);
    }
}

static void on_prepared(struct site_waiter *waiter, const char *fault)
{
    struct stay *const stay = CONTAINER_OF(waiter, struct stay, waiter);
    struct site *const site = waiter->site;
    struct work *const work = stay->work;
    const struct sandbox_status status = site_status(site);
    char *const bad_root = site->stack.policy.enabled ? terms_check_root(site->root) : NULL;
    if (status.state == SANDBOX_ERROR) {
        strings_take(&stay->notes,
                     text_format("Earlier sandbox settings applied: %s", status.problem));
    }
    stack_list_unverified(&site->stack, &stay->notes);
    if (fault != NULL || status.policy == NULL) {
        work_refuse(work, unavailable, "%s", fault != NULL ? fault : status.problem);
    } else if (bad_root != NULL) {
        work_refuse(work, "root_not_allowed", "%s", bad_root);
    } else if (!site->stack.policy.enabled) {
        work_continue(work);
    } else if (site->space_state == SPACE_READY) {
        confine(stay, site);
    } else if (site_requires_sandbox(site)) {
        work_refuse(work, unavailable, "%s", site->space_problem);
    } else {
        stay->fell_back = true;
        strings_take(&stay->notes, text_format("sandboxed: false, because %s", status.problem));
        work_continue(work);
    }
    free(bad_root);
}

void stay_admit(struct work *work)
{
    if (work->purpose == WORK_FOR_HOST) {
        work_continue(work);
        return;
    }
    struct stay *const stay = memory_zeroed(sizeof *stay);
    stay->attachment = (struct attachment){describe, on_gone, release, NULL};
    stay->waiter = (struct site_waiter){.on_prepared = on_prepared, .retry = true};
    stay->work = work;
    work_attach(work, &stay->attachment);
    site_prepare(sites_obtain(work->root), &stay->waiter);
}

void stay_review_all(struct site *site)
{
    const bool filtered =
        site->stack.policy.enabled && policy_isolates_network(&site->stack.policy);
    for (struct work *work = work_first_live(); filtered && work != NULL;
         work = TAILQ_NEXT(work, link)) {
        struct stay *const stay = stay_of(work);
        if (stay != NULL && stay->site == site && !work->cancelled &&
            stay->confinement.namespace_count < NAMESPACE_COUNT) {
            strings_add(&stay->notes, "The sandbox ended this command, which had the host's "
                                      "network, because the mode was tightened. Start it again.");
            work_cancel(work);
        }
    }
}
