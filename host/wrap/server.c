#include "host/wrap/server.h"

#include "host/config/settings.h"
#include "host/sandbox/hints.h"
#include "host/work/ending.h"
#include "host/work/foreground.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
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
    const struct strings *const passed = &server->plan->passed;
    uv_env_item_t *ours = NULL;
    int count = 0;
    if (!sandboxed && uv_os_environ(&ours, &count) == 0) {
        for (int index = 0; index < count; index++) {
            environment_set(environment, ours[index].name, ours[index].value);
        }
        uv_os_free_environ(ours, count);
    }
    for (size_t index = 0; index < passed->count; index++) {
        const char *const value = getenv(passed->items[index]);
        if (value != NULL) {
            environment_set(environment, passed->items[index], value);
        }
    }
}

/* The server's diagnostics. What a client leaves unread is dropped, so that it cannot stall us. */
static void on_output(struct work_observer *observer, enum stream stream, struct bytes data)
{
    struct pollfd error = {.fd = STDERR_FILENO, .events = POLLOUT};
    ssize_t count = 0;
    (void)observer;
    (void)stream;
    while (data.length > 0 && poll(&error, 1, 0) > 0 &&
           (count = write(error.fd, data.data, size_min(data.length, PIPE_BUF))) > 0) {
        data = (struct bytes){data.data + count, data.length - (size_t)count};
    }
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
                    server->surroundings.length > 0
                        ? "\"ifUnavailable\" is \"run\""
                        : "\"mcpSandboxing\" is not true in sandbox.json");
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
        foreground_create("wrap", (const char *const *)server->plan->arguments->items, lifetime_ms);
    server->work->streams = &server->streams;
    hints_prepare(server->work);
    choose_environment(server, wants_sandbox(status->policy));
    work_start_in(server->work, server->plan->workspace, &server->observer);
    return true;
}

int wrapped_report(const struct wrapped *server)
{
    const char *const refusal = server->work->refusal;
    foreground_log_outcome(server->work);
    if (refusal != NULL && strcmp(refusal, "root_not_allowed") == 0) {
        log_info("name the server's folder with `sonbal wrap --cwd DIR`");
    }
    return ending_exit_status(server->work);
}

void wrapped_release(struct wrapped *server)
{
    if (server->work != NULL) {
        lines_close(server->lines);
        work_release(server->work);
        buffer_free(&server->surroundings);
        server->lines = NULL;
        server->work = NULL;
    }
}
