#include "host/layers/sandbox/sandbox.h"

#include "host/layers/sandbox/access_question.h"
#include "host/layers/sandbox/key_files.h"
#include "host/layers/sandbox/mount_rules.h"
#include "host/layers/sandbox/root_table.h"
#include "host/layers/sandbox/sandboxed_work.h"
#include "host/layers/sandbox/sensitive.h"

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

struct strings sandbox_mount_rules(const char *root)
{
    struct sandbox_spec sandbox_spec = {0};
    mount_rules_add(root_table_obtain(root), &sandbox_spec);
    return sandbox_spec.mount_rules;
}

struct strings sandbox_hidden(const char *root)
{
    struct sandbox_spec sandbox_spec = {.mount_rules = sandbox_mount_rules(root)};
    const struct strings hidden = sandbox_spec_paths(&sandbox_spec, MOUNT_RULE_DENY_READ);
    strings_free(&sandbox_spec.mount_rules);
    return hidden;
}

static void on_new_policy(struct root_sandbox *sandbox)
{
    sandboxed_work_review_all(sandbox);
    access_questions_review(sandbox);
}

static void open_layer(void)
{
    sensitive_open();
    key_files_find();
    mount_rules_open();
    root_table_open(on_new_policy);
}

/* A root that only its own project's file puts in the sandbox is checked when work is admitted. */
static char *check_root(const char *path)
{
    return policy_files_enables_all(&root_table_latest()->policy_files) ? sensitive_check_root(path)
                                                                        : NULL;
}

static void describe_server(struct result *result)
{
    const struct workspace *const locked = workspace_locked();
    const struct sandbox_status status = root_sandbox_status(
        locked != NULL ? root_table_obtain(locked->root.path) : root_table_latest());
    result_set_text(result, "sandbox", sandbox_state_name(status.state));
    if (status.problem != NULL) {
        result_note(result, "sandbox: %s", status.problem);
    }
    root_table_poll();
}

const struct layer sandbox_layer = {
    .open = open_layer,
    .check_root = check_root,
    .admit = sandboxed_work_admit,
    .describe_server = describe_server,
    .close = root_table_close,
};
