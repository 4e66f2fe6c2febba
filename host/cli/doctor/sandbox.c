/* The sandbox's step in `sonbal doctor`. It is tried also when it is off. */
#include "host/cli/doctor/checks.h"

#include "host/base/config/folders.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/sandbox/landlock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void report_off(struct diagnosis *diagnosis)
{
    sandbox_demand((struct sandbox_demands){.always = true});
    const struct sandbox_status trial = sandbox_inspect("/");
    char *const file = folders_writable_config_file("sandbox");
    if (trial.state == SANDBOX_UNAVAILABLE) {
        diagnosis_report(diagnosis, "sandbox", SONBAL_CHECK_WARNING, trial.problem,
                         "it is off, and could not be turned on");
    } else {
        diagnosis_report(diagnosis, "sandbox", SONBAL_CHECK_OK, NULL,
                         "it is off, and works here; {\"enabled\": true} in %s turns it on", file);
    }
    free(file);
    sandbox_demand((struct sandbox_demands){0});
}

static void check_path(struct diagnosis *diagnosis)
{
    static const char script[] =
        "set -f; IFS=:; for each in $PATH; do test -d \"$each\" || printf %s: \"$each\"; done";
    struct buffer line = {0};
    check_run(diagnosis, (const char *const[]){"/bin/sh", "-c", script, NULL}, &line);
    char *rest = line.data;
    for (const char *folder = NULL; (folder = strsep(&rest, ":")) != NULL;) {
        if (access(folder, F_OK) == 0) {
            diagnosis_report(
                diagnosis, "sandbox PATH", SONBAL_CHECK_WARNING,
                "open its toolchain with `sonbal allow --read PATH`, which adds an fs_read rule",
                "%s is in PATH, and absent from the sandbox", folder);
        }
    }
    buffer_free(&line);
}

static void try_command(struct diagnosis *diagnosis, const struct policy *policy)
{
    static const char script[] = "test $PPID = 1 && test ! -w /usr && test ! -e \"$1/homes\" && "
                                 "test -w /tmp && grep -q '^Seccomp:.2' /proc/self/status";
    const char *const arguments[] = {"/bin/sh", "-c", script, "sh", folders()->state, NULL};
    struct buffer line = {0};
    if (check_run(diagnosis, arguments, &line) == 0) {
        diagnosis_report(diagnosis, "sandbox", SONBAL_CHECK_OK, NULL,
                         "active, with %s; a trial command was confined",
                         network_access_names[policy->network]);
    } else {
        diagnosis_report(diagnosis, "sandbox", SONBAL_CHECK_FAILED,
                         "look in sandbox.json for a rule about /usr, /tmp or the state folder",
                         "a trial command was not confined as it should be: %s",
                         buffer_text(&line));
    }
    buffer_free(&line);

    const enum socket_guard guard = landlock_socket_guard();
    if (guard == SOCKETS_UNGUARDED && !policy_isolates_network(policy)) {
        diagnosis_report(diagnosis, "sandbox sockets", SONBAL_CHECK_WARNING,
                         "choose another \"networkAccess\", or a kernel with Landlock 6 or later",
                         "commands can connect to the host's abstract Unix sockets");
    }
    if (guard != SOCKETS_ALL_GUARDED) {
        diagnosis_report(diagnosis, "sandbox sockets", SONBAL_CHECK_OK, NULL,
                         "without Landlock 9, a socket in the workspace or an opened folder can be "
                         "connected to; an fs_read deny rule hides one");
    }
}

static void check_rule(struct diagnosis *diagnosis, const struct policy_rule *rule)
{
    if (rule->capability != CAPABILITY_NETWORK && rule->allow && access(rule->match, F_OK) != 0) {
        diagnosis_report(diagnosis, "sandbox policy", SONBAL_CHECK_WARNING,
                         "make it, or correct the rule", "%s: %s is missing, so it is not opened",
                         rule->source, rule->match);
    }
}

void check_sandbox(struct diagnosis *diagnosis)
{
    if (!diagnosis->core_open) {
        return;
    }
    char *const root = realpath(diagnosis->folder, NULL);
    const struct sandbox_status status = sandbox_inspect(root != NULL ? root : "/");
    free(root);
    const struct policy *const policy = status.policy;
    for (size_t index = 0; policy != NULL && index < policy->warnings.count; index++) {
        diagnosis_report(diagnosis, "sandbox policy", SONBAL_CHECK_WARNING, NULL, "%s",
                         policy->warnings.items[index]);
    }
    for (size_t index = 0; policy != NULL && index < policy->rules.count; index++) {
        check_rule(diagnosis, &policy->rules.items[index]);
    }
    for (size_t index = 0; policy != NULL && index < policy->missing_workspaces.count; index++) {
        diagnosis_report(
            diagnosis, "sandbox policy", SONBAL_CHECK_WARNING,
            "correct or remove that entry in the global sandbox.json",
            "\"workspaces\" names %s, which is missing, so its settings apply to nothing",
            policy->missing_workspaces.items[index]);
    }
    if (status.problem != NULL || policy == NULL) {
        diagnosis_report_problem(diagnosis, "sandbox", status.problem);
    } else if (status.state == SANDBOX_OFF) {
        report_off(diagnosis);
    } else if (diagnosis->workspace != NULL) {
        try_command(diagnosis, policy);
        check_path(diagnosis);
    }
}
