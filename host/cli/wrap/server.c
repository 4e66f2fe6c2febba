#include "host/cli/wrap/server.h"

#include "host/base/config/settings.h"
#include "host/cli/wrap/diagnostics.h"
#include "host/core/work/ending.h"
#include "host/core/work/foreground.h"
#include "host/layers/sandbox/hints.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

/* The server is to last as long as its client. */
static const uint64_t lifetime_ms = (uint64_t)10 * 365 * 24 * 3600 * 1000;

/* With no policy to go by, the sandbox refuses the work. */
static bool wants_sandbox(const struct policy *policy)
{
    return policy == NULL || policy->enabled;
}

/* Spells out all that is fixed when a process starts. */
static void describe_surroundings(const struct policy *policy, struct buffer *text)
{
    if (policy == NULL || !wants_sandbox(policy)) {
        return;
    }
    buffer_printf(text, "%d %d", policy_isolates_network(policy), policy->run_if_unavailable);
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability != CAPABILITY_NETWORK) {
            buffer_printf(text, " %d %d %zu:%s", rule->capability, rule->allow, strlen(rule->match),
                          rule->match);
        }
        for (size_t each = 0; each < rule->exceptions.count; each++) {
            const char *const exception = rule->exceptions.items[each];
            buffer_printf(text, " except %zu:%s", strlen(exception), exception);
        }
    }
}

bool wrapped_is_outdated(const struct wrapped *server, const struct sandbox_status *status)
{
    struct buffer now = {0};
    describe_surroundings(status->policy, &now);
    const bool differs = strcmp(buffer_text(&now), buffer_text(&server->surroundings)) != 0;
    buffer_free(&now);
    /* A bad file is no reason to leave the sandbox. */
    return differs && status->policy != NULL;
}

/* Outside the sandbox the server gets what it would get without us, over what a command gets. */
static void choose_environment(struct wrapped *server, bool sandboxed)
{
    struct strings *const environment = &server->work->environment;
    const struct strings *const passed = &server->spec->passed;
    uv_env_item_t *ours = NULL;
    int count = 0;
    if (!sandboxed && uv_os_environ(&ours, &count) == 0) {
        for (int index = 0; index < count; index++) {
            environment_set(environment, ours[index].name, ours[index].value);
        }
        uv_os_free_environ(ours, count);
    }
    for (size_t index = 0; index < passed->count; index++) {
        environment_pass(environment, passed->items[index]);
    }
}

static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    (void)observer;
    (void)stream;
    diagnostics_send(data);
}

/* While we hold the server's ends, a write to it cannot fail. */
static void close_streams(struct wrapped *server)
{
    io_close(&server->streams.input);
    io_close(&server->streams.output);
}

static void on_started(struct work_observer *observer)
{
    struct wrapped *const server = CONTAINER_OF(observer, struct wrapped, observer);
    close_streams(server);
    if (!sandbox_covers(server->work)) {
        log_warning("the server runs outside the sandbox, because %s",
                    server->surroundings.length > 0 ? "\"ifUnavailable\" is \"run\""
                                                    : "\"mcpSandboxing\" is false in sandbox.json");
    }
}

static void on_settled(struct work_observer *observer)
{
    struct wrapped *const server = CONTAINER_OF(observer, struct wrapped, observer);
    close_streams(server);
    server->on_settled(server);
}

bool wrapped_start(struct wrapped *server, const struct sandbox_status *status)
{
    int input[2] = {-1, -1};
    int output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0) {
        log_error("cannot make pipes for the server: %s; raise the limit on open files",
                  strerror(errno));
        io_close(&input[0]);
        io_close(&input[1]);
        return false;
    }
    server->streams = (struct task_streams){.input = input[0], .output = output[1]};
    server->lines = lines_open(output[0], input[1], server->lines_observer);
    server->observer = (struct work_observer){on_started, on_output, on_settled};
    describe_surroundings(status->policy, &server->surroundings);

    server->work =
        foreground_create("wrap", (const char *const *)server->spec->arguments->items, lifetime_ms);
    server->work->streams = &server->streams;
    hints_prepare(server->work);
    choose_environment(server, wants_sandbox(status->policy));
    work_start_in(server->work, server->spec->workspace, &server->observer);
    return true;
}

void wrapped_report(const struct work *work)
{
    static const char outside[] =
        "to run it with no sandbox, set \"mcpSandboxing\": false in the global sandbox.json";
    const char *const refusal = work->refusal != NULL ? work->refusal : "";
    foreground_log_outcome(work);
    if (strcmp(refusal, "root_not_allowed") == 0) {
        log_info("name the server's folder with `sonbal wrap --cwd DIR`");
    } else if (strcmp(refusal, "sandbox_unavailable") == 0) {
        log_info("`sonbal wrap` confines its server; %s", outside);
    } else if (sandbox_covers(work) && ending_exit_status(work) == STATUS_NOT_FOUND) {
        log_info("the server is in the sandbox, which has its own PATH and shows nothing of your "
                 "home; open its folder with an fs_read rule (`sonbal allow --read PATH`) and give "
                 "its full path, or, %s",
                 outside);
    }
}

struct work *wrapped_detach(struct wrapped *server)
{
    struct work *const work = server->work;
    lines_close(server->lines);
    buffer_free(&server->surroundings);
    server->lines = NULL;
    server->work = NULL;
    return work;
}
