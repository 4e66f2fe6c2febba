#include "host/cli/commands/table.h"

#include "host/base/json/value.h"
#include "host/base/text/columns.h"
#include "host/base/text/timestamp.h"
#include "host/cli/arguments/project.h"
#include "host/cli/commands/open_report.h"
#include "host/cli/service/overview.h"
#include "host/core/server/core.h"
#include "host/layers/host_tools/git/summary.h"
#include "host/layers/host_tools/grants/project.h"
#include "host/layers/project/environment.h"
#include "host/layers/project/kind.h"
#include "host/layers/project/registry.h"
#include "host/layers/project/rules.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, COMMAND_WIDTH = 60 };

static json_t *describe_environment(const char *root)
{
    static const char *const places[] = {ENVIRONMENT_VENV, "node_modules"};
    json_t *const found = json_array();
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        if (kind_has_file(root, places[index])) {
            json_array_append_new(found, json_string(places[index]));
        }
    }
    return found;
}

/* Gives NULL after logging. */
static json_t *describe(const char *root)
{
    struct kinds kinds;
    json_t *const servers = kinds_detect(root, &kinds) ? registry_list(root) : NULL;
    if (servers == NULL) {
        return NULL;
    }
    char *problem = NULL;
    struct reload_file *const rules = rules_open(root, &problem);
    const bool initialized = kind_has_file(root, RULES_FILE);
    if (rules != NULL) {
        reload_close(rules);
    }
    sandbox_demand((struct sandbox_demands){.always = initialized});
    const struct sandbox_status sandbox = sandbox_inspect(root);
    const bool has_mode = sandbox.policy != NULL && sandbox.state != SANDBOX_OFF;
    char *const kind = kinds_describe(kinds);
    json_t *const status = json_pack(
        "{s:o,s:s,s:b,s:o?,s:s,s:o?,s:s?,s:b,s:o,s:o,s:o}", "root", value_of_text(root), "kind",
        kind, "initialized", initialized, "rules_problem", value_of_text(problem), "sandbox",
        sandbox_state_name(sandbox.state), "sandbox_problem", value_of_text(sandbox.problem),
        "network", has_mode ? network_access_names[sandbox.policy->network] : NULL,
        "network_filtered", has_mode && policy_isolates_network(sandbox.policy), "environment",
        describe_environment(root), "host_tools", grants_describe(root), "servers", servers);
    open_report_describe(status, root, has_mode ? sandbox.policy : NULL);
    json_object_set_new(status, "git", git_permits_describe(root));
    free(kind);
    free(problem);
    return status;
}

/* Appends the running ones among `listed`, which is as job_list gives it. */
static void add_running(json_t *jobs, const json_t *listed)
{
    for (size_t index = 0; index < json_array_size(listed); index++) {
        const json_t *const job = json_array_get(listed, index);
        int64_t started_ms = 0;
        if (value_member_is(job, "status", "running") &&
            timestamp_parse(value_member(job, "started", ""), &started_ms)) {
            json_array_append_new(jobs, json_pack("{s:O,s:I}", "argv", json_object_get(job, "argv"),
                                                  "started", (json_int_t)(started_ms / 1000)));
        }
    }
}

/* Gives each of the project's servers the jobs that it named on its control socket. */
static void add_jobs(const json_t *servers, const json_t *answers)
{
    for (size_t index = 0; index < json_array_size(servers); index++) {
        json_t *const server = json_array_get(servers, index);
        json_t *const jobs = json_array();
        for (size_t each = 0; each < json_array_size(answers); each++) {
            const json_t *const answer = json_array_get(answers, each);
            if (json_equal(json_object_get(answer, "name"), json_object_get(server, "name"))) {
                add_running(jobs, json_object_get(answer, "jobs"));
            }
        }
        json_object_set_new(server, "jobs", jobs);
    }
}

static const char *join(struct table *table, const json_t *texts, const char *between)
{
    struct buffer line = {0};
    for (size_t index = 0; index < json_array_size(texts); index++) {
        buffer_printf(&line, "%s%s", index > 0 ? between : "",
                      json_string_value(json_array_get(texts, index)));
    }
    const size_t shown = text_fit(buffer_bytes(&line), COMMAND_WIDTH);
    const char *const text = table_format(table, "%.*s%s", (int)shown, buffer_text(&line),
                                          shown < line.length ? "..." : "");
    buffer_free(&line);
    return text;
}

static void add_fact(struct table *table, const char *label, const char *text, enum tone tone)
{
    if (text != NULL) {
        table_add(table, (struct row){{{label, TONE_STRONG}, {text, tone}}});
    }
}

static void print_facts(const json_t *status)
{
    struct table table = {0};
    const char *const problem = value_member(status, "rules_problem", NULL);
    const char *const sandbox = value_member(status, "sandbox", NULL);
    const char *const network = value_member(status, "network", NULL);
    const char *const environment = join(&table, json_object_get(status, "environment"), ", ");
    const bool active = strcmp(sandbox, sandbox_state_name(SANDBOX_ACTIVE)) == 0;
    const bool open = !json_is_true(json_object_get(status, "network_filtered"));
    add_fact(&table, "Project",
             table_format(&table, "%s (%s)", value_member(status, "root", NULL),
                          value_member(status, "kind", NULL)),
             TONE_PLAIN);
    add_fact(&table, "Rules", problem != NULL ? problem : RULES_FILE,
             problem != NULL ? TONE_BAD : TONE_PLAIN);
    add_fact(&table, "Sandbox", sandbox, active ? TONE_GOOD : TONE_BAD);
    add_fact(&table, "", value_member(status, "sandbox_problem", NULL), TONE_BAD);
    add_fact(&table, "Network", network, open ? TONE_WARNING : TONE_GOOD);
    if (!open && strcmp(network, network_access_names[NETWORK_ALLOWED]) == 0) {
        add_fact(&table, "", "through the proxy, which enforces the deny rules", TONE_PLAIN);
    }
    open_report_add_rows(&table, status);
    add_fact(&table, "Environment", environment[0] != '\0' ? environment : "none of its own",
             TONE_PLAIN);
    table_print(&table);
}

static const char *age_of(struct table *table, const json_t *object)
{
    const json_t *const started = json_object_get(object, "started");
    if (!json_is_integer(started)) {
        return "?";
    }
    long long age = (long long)time(NULL) - json_integer_value(started);
    age = age > 0 ? age : 0;
    return age < MINUTE ? table_format(table, "%llds", age)
           : age < HOUR ? table_format(table, "%lldm", age / MINUTE)
                        : table_format(table, "%lldh%02lldm", age / HOUR, age % HOUR / MINUTE);
}

static void add_server(struct table *table, const json_t *server)
{
    const json_t *const jobs = json_object_get(server, "jobs");
    const long long pid = json_integer_value(json_object_get(server, "pid"));
    struct row row = {{
        {table_format(table, "%lld", pid), TONE_GOOD},
        {value_member(server, "agent", "-"), TONE_PLAIN},
        {age_of(table, server), TONE_PLAIN},
        {"none", TONE_FAINT},
    }};
    if (json_array_size(jobs) == 0) {
        table_add(table, row);
    }
    for (size_t index = 0; index < json_array_size(jobs); index++) {
        const json_t *const job = json_array_get(jobs, index);
        const char *const command = join(table, json_object_get(job, "argv"), " ");
        row.cells[3] =
            (struct cell){table_format(table, "%s (%s)", command, age_of(table, job)), TONE_PLAIN};
        table_add(table, row);
        row = (struct row){0};
    }
}

static void print_servers(const json_t *servers)
{
    putchar('\n');
    if (json_array_size(servers) == 0) {
        terminal_say(TONE_PLAIN, "No `sonbal run` is serving this project.");
        return;
    }
    struct table table = {0};
    table_head(&table, (const char *const[]){"SERVER", "AGENT", "UP", "JOBS", NULL});
    for (size_t index = 0; index < json_array_size(servers); index++) {
        add_server(&table, json_array_get(servers, index));
    }
    table_print(&table);
}

static int run(const struct invocation *invocation)
{
    char *const root = project_locate(invocation, PROJECT_HERE_OR_ABOVE);
    json_t *const status = root != NULL && project_check(core_open()) ? describe(root) : NULL;
    const bool known = status != NULL;
    json_t *const answers = json_array();
    const int exit_status = known ? overview_describe(status, answers) : EXIT_FAILURE;
    add_jobs(json_object_get(status, "servers"), answers);
    json_decref(answers);
    if (known && invocation_value(invocation, "json") != NULL) {
        project_print_json(status);
    } else if (known) {
        print_facts(status);
        putchar('\n');
        grants_print_summary(root);
        git_permits_print(root);
        print_servers(json_object_get(status, "servers"));
        overview_print(status);
        json_decref(status);
    }
    core_close();
    free(root);
    return exit_status;
}

const struct command command_status = {
    .name = "status",
    .summary = "show a project's sandbox, network, environment, servers and jobs",
    .details = "It also shows the state of each network connector and packaged service. The exit\n"
               "status is 3 if OpenAI's tunnel is set up but is down, and 4 if that is unknown.",
    .options = {project_report_options},
    .run = run,
};
