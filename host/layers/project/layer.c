#include "host/layers/project/layer.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/layers/events/events.h"
#include "host/layers/output/kept_output.h"
#include "host/layers/project/command_line.h"
#include "host/layers/project/environment.h"
#include "host/layers/project/refusal.h"
#include "host/layers/project/verdict.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/log.h"
#include "runtime/files/secret_names.h"

#include <inttypes.h>
#include <stdlib.h>

static struct {
    struct reload_file *rules; /* NULL while the layer is off. */
    struct environment environment;
} project;

void project_enforce(struct reload_file *rules)
{
    project.rules = rules;
    sandbox_follow(rules);
}

bool project_find_environment(const char *root, const struct policy *policy)
{
    environment_close(&project.environment);
    return environment_open(root, policy, &project.environment);
}

static void add_file_rules(struct strings *list, const struct rules *rules)
{
    const struct strings *const extensions = &rules->lists[RULES_EXTENSIONS];
    const struct strings *const names = &rules->lists[RULES_NAMES];
    for (size_t index = 0; index < extensions->count; index++) {
        strings_take(list, text_format("%c%s", FILE_RULE_EXTENSION, extensions->items[index]));
    }
    for (size_t index = 0; index < names->count; index++) {
        strings_take(list, text_format("%c%s", FILE_RULE_NAME, names->items[index]));
    }
}

uint64_t project_file_rules(struct strings *list)
{
    add_file_rules(list, rules_in(project.rules));
    return (uint64_t)rules_in(project.rules)->limits[RULES_READ_BYTES];
}

bool project_may_read(const struct work *work, const char *path)
{
    struct strings list = {0};
    strings_add(&list, path);
    add_file_rules(&list, rules_in(project.rules));
    /* Which of the files with a secret's name are hidden shows only inside the sandbox. */
    const bool may_read = secret_kind_of_path(path) == SECRET_NONE &&
                          file_rules_judge(list.items + 1, path, false) == FILE_VERDICT_ALLOWED &&
                          verdict_on_path(sandbox_policy(work), work->root, path, false) == NULL;
    strings_free(&list);
    return may_read;
}

/* A search is no client's command, so the lists of commands do not bind it. Nor does it get the
 * project's PATH, where a command could have put another rg. A search with `has_rules` skips the
 * files that are too large to read; any other is told the limit. */
static void admit_search(struct work *work, const struct rules *rules)
{
    struct file_request *const request = &work->options.file;
    request->limits[LIMIT_READ] = (uint64_t)rules->limits[RULES_READ_BYTES];
    if (request->has_rules) {
        strings_take(&work->arguments,
                     text_format("--max-filesize=%" PRIu64, request->limits[LIMIT_READ]));
    }
    work_continue(work);
}

static void admit_file(struct work *work, const struct rules *rules)
{
    struct file_request *const request = &work->options.file;
    const bool writing = request->operation == FILE_WRITE || request->operation == FILE_EDIT;
    const struct strings paths = work->edited_paths.count > 0
                                     ? work->edited_paths
                                     : (struct strings){work->arguments.items, 1};
    for (size_t index = 0; index < paths.count; index++) {
        const struct policy_rule *const denial =
            verdict_on_path(sandbox_policy(work), work->root, paths.items[index], writing);
        if (denial != NULL) {
            work->refused_edit = index + 1;
            work_refuse(work, "path_refused",
                        "%s is under an %s deny rule (%s); ask the user if you need it",
                        paths.items[index], capability_names[denial->capability], denial->source);
            return;
        }
    }
    /* Only the helper can see where links lead, so it is handed the project's rules. */
    request->has_rules = true;
    work->explain_file_refusal = refusal_of_file;
    request->limits[LIMIT_READ] = (uint64_t)rules->limits[RULES_READ_BYTES];
    request->limits[LIMIT_WRITE] = (uint64_t)rules->limits[RULES_WRITE_BYTES];
    add_file_rules(&work->arguments, rules);
    work_continue(work);
}

static void limit_output(struct work *work, uint64_t limit)
{
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        struct capture *const capture = &work->captures[stream];
        if (capture->head_limit + capture->tail_limit > limit) {
            capture->head_limit = size_min(capture->head_limit, (size_t)(limit - limit / 2));
            capture->tail_limit = (size_t)limit - capture->head_limit;
        }
    }
}

static void warn(const struct work *work, const struct rules *rules)
{
    struct strings patterns = {0};
    verdict_warnings(rules, &work->arguments, &patterns);
    for (size_t index = 0; index < patterns.count; index++) {
        log_warning("a command matches \"%s\" in commands.warn_patterns (%s)",
                    patterns.items[index], rules->list_sources[RULES_WARN_PATTERNS]);
        events_record_work("warning", work,
                           json_pack("{s:o,s:o}", "pattern", value_of_text(patterns.items[index]),
                                     "argv", events_arguments(&work->arguments)));
    }
    strings_free(&patterns);
}

static void admit_command(struct work *work, const struct rules *rules)
{
    char *const problem =
        work->is_shell_line && !rules->has_shell ? command_line_split(work) : NULL;
    if (problem != NULL) {
        work_refuse(work, "invalid_arguments", "command: %s. " RULES_SHELL_ADVICE, problem);
        free(problem);
        return;
    }
    char *const why = verdict_on_command(rules, &work->arguments, work->options.resolution);
    if (why != NULL) {
        work_refuse(work, "command_refused", "%s", why);
        free(why);
        return;
    }
    warn(work, rules);
    work->project_limits = rules->job_limits;
    limit_output(work, (uint64_t)rules->limits[RULES_OUTPUT_BYTES]);
    kept_output_attach(work);
    work_continue(work);
}

static void say_if_stale(struct result *result)
{
    if (project.rules->problem != NULL) {
        result_note(result, "The earlier rules stay in force: %s", project.rules->problem);
    } else if (project.rules->unverified.warning != NULL) {
        result_note(result, "%s", project.rules->unverified.warning);
    }
}

static void describe_stale(const struct attachment *attachment, struct result *result)
{
    (void)attachment;
    say_if_stale(result);
}

static void admit(struct work *work)
{
    if (sandbox_covers(work) && work->options.kind == TASK_COMMAND && !work_only_reads(work)) {
        environment_give(&project.environment, work);
    }
    if (project.rules == NULL || work->purpose != WORK_FOR_CLIENT || work->is_own_helper) {
        work_continue(work);
        return;
    }
    /* Whoever has just tried to allow something must learn why it is still refused. */
    if (project.rules->problem != NULL || project.rules->unverified.warning != NULL) {
        struct attachment *const note = memory_allocate(sizeof *note);
        *note = (struct attachment){.describe = describe_stale};
        work_attach(work, note);
    }
    if (work->options.kind == TASK_FILE) {
        admit_file(work, rules_in(project.rules));
    } else if (work->is_search) {
        admit_search(work, rules_in(project.rules));
    } else {
        admit_command(work, rules_in(project.rules));
    }
}

static void describe_server(struct result *result)
{
    if (project.rules != NULL) {
        result_note(result, "rules: read " RULES_FILE " to see what is allowed");
        say_if_stale(result);
    }
}

const struct layer project_layer = {
    .admit = admit,
    .describe_server = describe_server,
};
