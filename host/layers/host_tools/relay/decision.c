#include "host/layers/host_tools/relay/decision.h"

#include "host/base/config/settings.h"
#include "host/layers/host_tools/gh/destination.h"
#include "host/layers/host_tools/git/plan.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/grants/reach.h"
#include "host/layers/host_tools/grants/store.h"
#include "host/layers/host_tools/grants/variables.h"
#include "host/layers/host_tools/guards/gh.h"
#include "host/layers/host_tools/guards/guard.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"

#include <stdlib.h>
#include <string.h>

enum { DECISION_MS = 10 * 1000 };

struct planning {
    struct offload offload;
    struct decision_observer *observer;
    char *root;
    char *name;
    char *folder;
    char *aliases;
    struct strings variables;
    struct strings hidden;
    struct decision decision;
};

void decision_free(struct decision *decision)
{
    free(decision->problem);
    grant_free(&decision->grant);
    strings_free(&decision->arguments);
    strings_free(&decision->helper);
    strings_free(&decision->environment);
    strings_free(&decision->secrets);
    strings_free(&decision->variables);
    free(decision->reason);
    *decision = (struct decision){0};
}

static char *find_grant(const struct planning *planning, struct grant *grant)
{
    struct grants grants = {0};
    char *problem = grants_in_force(planning->root, planning->name, &grants);
    if (problem == NULL && grants.count == 0) {
        problem = text_format("it is not granted to this project; ask for it with `sonbal tools "
                              "request %.80s --reason TEXT`",
                              planning->name);
    } else if (problem == NULL) {
        *grant = grants.items[0];
        grants.items[0] = (struct grant){0};
        problem = program_check(grant->path, planning->root);
    }
    grants_free(&grants);
    return problem;
}

static bool may_be_alias(const struct strings *arguments)
{
    struct gh_line line = gh_parse(arguments);
    const bool unknown = line.command == NULL && arguments->count > 0;
    gh_line_free(&line);
    return unknown;
}

/* Raises the verdict if there is a reason, which it takes. */
static void raise_for(struct decision *decision, enum verdict_kind kind, char *reason)
{
    if (reason != NULL && kind > decision->verdict.kind) {
        free(decision->reason);
        decision->reason = reason;
        decision->verdict = (struct verdict){kind, reason};
    } else {
        free(reason);
    }
}

/* This comes after the guards, which must see the server's variables and not the caller's. */
static void add_variables(struct planning *planning)
{
    struct decision *const decision = &planning->decision;
    const struct variable_sources sources = {&planning->variables, &settings()->environment,
                                             &decision->environment};
    raise_for(decision, VERDICT_REFUSE,
              variables_select(&decision->grant, sources, &decision->variables));
    environment_apply(&decision->environment, &decision->variables);
    if (strcmp(planning->name, GH_NAME) == 0 &&
        environment_value(decision->variables.items, "GH_HOST") != NULL) {
        verdict_raise(&decision->verdict, VERDICT_ALWAYS_ASK, "a variable chooses its host");
    }
}

static void check_paths(struct planning *planning)
{
    static const struct strings none;
    struct decision *const decision = &planning->decision;
    /* The shim opens the files of a known gh command, with the caller's own rights. */
    const bool confined =
        strcmp(planning->name, GH_NAME) == 0 && !may_be_alias(&decision->arguments);
    const struct reach_request request = {
        .root = planning->root,
        .folder = planning->folder,
        .hidden = &planning->hidden,
        .arguments = confined ? &none : &decision->arguments,
        .variables = &decision->variables,
    };
    if (decision->verdict.kind < VERDICT_ALWAYS_ASK &&
        request.arguments->count + request.variables->count > 0) {
        raise_for(decision, VERDICT_ALWAYS_ASK, reach_check(&request));
    }
}

/* The shim may see a copy in a hidden file's place, which gh would send as if it were the real one.
 */
static void check_gh_files(struct planning *planning)
{
    static const struct strings none;
    struct gh_line line = gh_parse(&planning->decision.arguments);
    struct strings files = {0};
    for (size_t index = 0; index < line.count; index++) {
        const enum gh_role role = line.items[index].role;
        const struct bytes path = gh_item_path(&line.items[index]);
        if (path.length > 0 && role != GH_FOLDER && role != GH_WORKTREE) {
            strings_take(&files, text_format("%.*s", (int)path.length, path.data));
        }
    }
    /* As with variables, only hidden files count. The shim refuses those outside the project. */
    const struct reach_request request = {
        .root = planning->root,
        .folder = planning->folder,
        .hidden = &planning->hidden,
        .arguments = &none,
        .variables = &files,
    };
    char *const reason = files.count > 0 ? reach_check(&request) : NULL;
    if (reason != NULL) {
        raise_for(&planning->decision, VERDICT_REFUSE,
                  text_format("%s; name another file, or have the user run this outside", reason));
    }
    free(reason);
    strings_free(&files);
    gh_line_free(&line);
}

/* This comes last, so that every question about gh names the repository. */
static void check_destination(struct planning *planning)
{
    struct decision *const decision = &planning->decision;
    char *const reason =
        gh_judge_destination(planning->root, &decision->arguments, &planning->variables,
                             &decision->environment, &decision->verdict);
    if (reason != NULL) {
        free(decision->reason);
        decision->reason = reason;
    }
}

/* The helper judges each push itself. Its output is git's protocol, which a mask would hold up. */
static void plan_git(struct planning *planning)
{
    struct decision *const decision = &planning->decision;
    decision->grant =
        (struct grant){.name = memory_copy_text(planning->name), .timeout_ms = GIT_CALL_MS};
    decision->problem = git_plan_call(planning->root, planning->name, &decision->arguments,
                                      &decision->helper, &decision->grant.path);
    if (decision->problem == NULL) {
        struct strings unmasked = {0};
        program_environment(&decision->grant, planning->root, &decision->environment, &unmasked);
        strings_free(&unmasked);
    }
}

static void run(struct offload *offload)
{
    struct planning *const planning = CONTAINER_OF(offload, struct planning, offload);
    struct decision *const decision = &planning->decision;
    if (program_is_for_git(planning->name)) {
        plan_git(planning);
        return;
    }
    decision->problem = find_grant(planning, &decision->grant);
    if (decision->problem != NULL) {
        return;
    }
    program_environment(&decision->grant, planning->root, &decision->environment,
                        &decision->secrets);
    struct verdict of_alias = {VERDICT_RUN, NULL};
    if (strcmp(planning->name, GH_NAME) == 0 && may_be_alias(&decision->arguments)) {
        decision->needs_aliases = planning->aliases == NULL;
        if (decision->needs_aliases) {
            return;
        }
        of_alias = gh_expand_aliases(planning->aliases, &decision->arguments);
    }
    decision->verdict =
        guards_judge(&decision->grant, &decision->arguments, &settings()->host_tools,
                     environment_value(decision->environment.items, "GH_HOST"));
    verdict_raise(&decision->verdict, of_alias.kind, of_alias.reason);
    add_variables(planning);
    check_paths(planning);
    if (strcmp(planning->name, GH_NAME) == 0) {
        check_gh_files(planning);
        check_destination(planning);
    }
}

static void on_done(struct offload *offload, bool timed_out)
{
    struct planning *const planning = CONTAINER_OF(offload, struct planning, offload);
    struct decision decision = {0};
    if (timed_out) {
        decision.problem = memory_copy_text("its grant could not be checked in time; try again, or "
                                            "have the user check the host's disk and the patterns");
    } else {
        decision = planning->decision;
        planning->decision = (struct decision){0};
    }
    planning->observer->on_decision(planning->observer, &decision);
}

static void release(struct offload *offload)
{
    struct planning *const planning = CONTAINER_OF(offload, struct planning, offload);
    decision_free(&planning->decision);
    free(planning->root);
    free(planning->name);
    free(planning->folder);
    free(planning->aliases);
    strings_free(&planning->variables);
    strings_free(&planning->hidden);
    free(planning);
}

void decision_begin(const struct decision_request *request, struct decision_observer *observer)
{
    struct planning *const planning = memory_allocate(sizeof *planning);
    *planning = (struct planning){
        .offload = {.run = run, .done = on_done, .release = release},
        .observer = observer,
        .root = memory_copy_text(request->root),
        .name = memory_copy_text(request->command->items[0]),
        .folder = memory_copy_text(request->folder),
        .aliases = request->aliases != NULL ? memory_copy_text(request->aliases) : NULL,
        .hidden = sandbox_hidden(request->root),
    };
    strings_extend(&planning->variables, request->variables);
    strings_add_all(&planning->decision.arguments,
                    (const char *const *)request->command->items + 1);
    offload_perform(&planning->offload, DECISION_MS);
}
