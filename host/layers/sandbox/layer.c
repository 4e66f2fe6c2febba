#include "host/layers/sandbox/sandbox.h"

#include "host/layers/sandbox/sites.h"
#include "host/layers/sandbox/stay.h"
#include "host/layers/sandbox/terms.h"

const char *sandbox_state_name(enum sandbox_state state)
{
    static const char *const names[] = {
        [SANDBOX_OFF] = "off",
        [SANDBOX_ACTIVE] = "active",
        [SANDBOX_APPLYING] = "applying",
        [SANDBOX_ERROR] = "error",
        [SANDBOX_UNAVAILABLE] = "unavailable",
    };
    return names[state];
}

struct strings sandbox_hidden(const char *root)
{
    struct confinement confinement = {0};
    terms_add(sites_obtain(root), &confinement);
    const struct strings hidden = confinement_paths(&confinement, TERM_DENY_READ);
    strings_free(&confinement.terms);
    return hidden;
}

static char *open_layer(void)
{
    terms_open();
    sites_open(stay_review_all);
    return NULL;
}

/* A root that only its own project's file puts in the sandbox is checked when work is admitted. */
static char *check_root(const char *path)
{
    return stack_enables_all(&sites_latest()->stack) ? terms_check_root(path) : NULL;
}

static void describe_server(struct result *result)
{
    const struct workspace *const locked = workspace_locked();
    const struct sandbox_status status =
        site_status(locked != NULL ? sites_obtain(locked->root.path) : sites_latest());
    result_set_text(result, "sandbox", sandbox_state_name(status.state));
    if (status.problem != NULL) {
        result_note(result, "sandbox: %s", status.problem);
    }
    sites_poll();
}

const struct layer sandbox_layer = {
    .open = open_layer,
    .check_root = check_root,
    .admit = stay_admit,
    .describe_server = describe_server,
    .close = sites_close,
};
