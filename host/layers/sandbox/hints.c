#include "host/layers/sandbox/hints.h"

#include "host/base/text/quote.h"
#include "host/layers/sandbox/findings.h"
#include "host/layers/sandbox/root_sandbox.h"
#include "runtime/base/io.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"
#include "runtime/egress/proxy.h"
#include "runtime/git/config.h"
#include "runtime/sandbox/view.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* A command says why it failed near the end of what it writes. */
enum { LOOK_BYTES = 8 * 1024, GATHER_MS = 2000, REMOTE_NAME_BYTES_MAX = 255 };

enum { EXIT_NO_PROGRAM = 127, EXIT_GIT_FATAL = 128, EXIT_SSH_ERROR = 255 };

struct gathering {
    struct offload offload;
    struct hints_request request;
    struct descriptors view;
    struct findings findings;
    struct strings git_settings; /* The project's, if the command ran git. */
    bool is_stuck;
};

/* A command can name a dead network mount. That must cost one worker thread, and not all. */
static unsigned stuck_count;

static const char *const facts[] = {
    [FINDING_ABSENT] = "exists on the host, but is absent in the sandbox.",
    [FINDING_REPOSITORY] =
        "is a repository that exists on the host, but is absent in the sandbox. To "
        "push to it, ask the user for `sonbal allow --git REMOTE`. Reading needs "
        "a rule.",
    [FINDING_WITHHELD] = "is in a place for logins or for Sonbal's own files, which the sandbox "
                         "never shows. Ask the user to do this outside.",
    [FINDING_HIDDEN] = "is hidden from commands, and they cannot change it.",
    [FINDING_READ_ONLY] = "is read-only in the sandbox.",
    [FINDING_PROTECTED] =
        "is protected, so commands cannot change, move or remove it. That did not "
        "hold back the command's other changes.",
    [FINDING_PINNED] = "holds a protected path, so the folder itself cannot be moved or removed. "
                       "That did not hold back changes to the other files in it.",
    [FINDING_OTHER_MOUNT] =
        "is in a folder that holds a protected path, so a file cannot be renamed "
        "or linked into or out of it. Use `mv` or `cp`, and `git add` in place of "
        "`git mv`.",
    [FINDING_HISTORY_GONE] =
        "has lost its objects, so the repository's history is gone. The sandbox "
        "kept only the protected paths in it. Tell the user, since `sonbal undo` "
        "or another clone may bring it back.",
    [FINDING_HOST_SOCKET] = "is the Unix socket of a program on the host, which the sandbox keeps "
                            "closed.",
    [FINDING_HOST_PORT] =
        "refused a connection in the sandbox, whose loopback is its own, and the "
        "host has a server on that port. If a job here is still starting its own, "
        "wait for that instead.",
    [FINDING_PROGRAM_ABSENT] =
        "is installed on the host, but is absent in the sandbox. If it "
        "is a compiler, an interpreter or a build tool, `sonbal init` offers to open it.",
    [FINDING_PROGRAM_OFF_PATH] =
        "is on the user's PATH, but not on the sandbox's. Run it by that "
        "path, or have the user add its folder to \"path\" in sonbal.json.",
    [FINDING_SET_USER_ID] = "is a set-user-ID program, and no command can gain privileges. Install "
                            "into the workspace or HOME, or ask the user to run this.",
    [FINDING_SET_GROUP_ID] =
        "has the set-group-ID bit, which no mode may have while the server runs "
        "as root. Add `g-s` to chmod's mode.",
};

/* A `sonbal allow` line comes last, so that it can be pasted. */
static void append_cure(struct buffer *note, const struct finding *finding,
                        const struct root_sandbox *sandbox)
{
    const struct policy *const policy = &sandbox->policy_files.policy;
    const char *const file = policy_files_global_path(&sandbox->policy_files);
    const bool is_guarded = finding->kind == FINDING_HIDDEN || finding->kind == FINDING_PROTECTED;
    const enum capability capability =
        finding->kind == FINDING_HIDDEN ? CAPABILITY_READ : CAPABILITY_WRITE;
    const struct policy_rule *const denial =
        is_guarded ? policy_find_rule(policy, capability, false, finding->subject) : NULL;
    const bool can_open = finding->access.value != NULL && finding->kind != FINDING_WITHHELD;
    char *const conflict = can_open && finding->obstacle == NULL
                               ? access_judge(&finding->access, policy, sandbox->root)
                               : NULL;
    const char *const obstacle = finding->obstacle != NULL ? finding->obstacle : conflict;
    if (can_open && obstacle == NULL) {
        char *const line =
            access_command(finding->access.kind, finding->access.value, sandbox->root);
        buffer_printf(note, " Only the user can open it, in %s or with: %s", file, line);
        free(line);
    } else if (can_open) {
        buffer_printf(note, " The rules in %s %s.", file, obstacle);
    } else if (denial != NULL) {
        buffer_printf(note, " The deny rule at %s says so; the user can give it an \"except\".",
                      denial->source);
    } else if (finding->kind == FINDING_HIDDEN && strstr(finding->subject, ".git/info/") != NULL) {
        buffer_append_text(note, " They get a copy that lists the hidden files. Put the line in "
                                 ".gitignore or .gitattributes, or ask the user to add it.");
    } else if (finding->kind == FINDING_HIDDEN &&
               path_beneath(sandbox->root, finding->subject) != NULL) {
        buffer_printf(note,
                      " Pass the values that you need in another way, or ask the user to name it "
                      "under secrets.show in %s.",
                      file);
    } else {
        buffer_printf(note, " The sandbox's settings are in %s.", file);
    }
    free(conflict);
}

/* Whether one of `words` stood anywhere with all of that context. */
static bool has_any(const struct mentions *mentions, const char *const *words, unsigned context)
{
    for (size_t index = 0; index < mentions->count; index++) {
        const struct mention *const mention = &mentions->items[index];
        for (const char *const *name = words; *name != NULL; name++) {
            if ((mention->context & context) == context &&
                strcmp(path_last_name(mention->text), *name) == 0) {
                return true;
            }
        }
    }
    return false;
}

static const char *const git[] = {"git", NULL};

/* Whether the command tried to connect to a host that the URL names. */
static bool was_contacted(const struct hints_request *request, const char *url)
{
    const struct strings *const denied = request->work->denied_targets;
    const struct endpoint *const reached = &request->traffic->reached;
    bool found = reached->port != 0 && strcasestr(url, reached->host) != NULL;
    for (size_t index = 0; !found && index < denied->count; index++) {
        const char *const target = denied->items[index];
        const char *const port = strrchr(target, ':');
        char *const host = text_format(
            "%.*s", (int)(port != NULL ? (size_t)(port - target) : strlen(target)), target);
        found = strcasestr(url, host) != NULL;
        free(host);
    }
    return found;
}

/* The `sonbal allow --git` line for the remote that the command most likely meant: one on the host
 * that it tried, then one that it named, then origin. The caller frees it. */
static char *git_grant_command(const struct gathering *gathering)
{
    const struct mentions *const mentions = &gathering->findings.mentions;
    const struct strings *const pairs = &gathering->git_settings;
    char *best = NULL;
    unsigned best_score = 0;
    for (size_t index = 0; index + 1 < pairs->count; index += 2) {
        const struct bytes found = git_config_subsection(pairs->items[index], "remote", "url");
        if (found.data == NULL || found.length > REMOTE_NAME_BYTES_MAX) {
            continue;
        }
        char *const name = text_format("%.*s", (int)found.length, found.data);
        const unsigned score =
            (was_contacted(&gathering->request, pairs->items[index + 1]) ? 4U : 0) +
            (has_any(mentions, (const char *[]){name, NULL}, 0) ? 2U : 0) +
            (strcmp(name, "origin") == 0 ? 1U : 0);
        if (score > best_score) {
            free(best);
            best = memory_copy_text(name);
            best_score = score;
        }
        free(name);
    }
    const bool names_origin = has_any(mentions, (const char *[]){"origin", NULL}, 0);
    char *const options = access_command_options(gathering->request.sandbox->root);
    struct buffer line = {0};
    buffer_append_text(&line, "sonbal allow --git ");
    quote_if_needed(&line, best != NULL ? best : names_origin ? "origin" : "REMOTE");
    buffer_append_text(&line, options);
    free(options);
    free(best);
    return buffer_finish(&line);
}

/* What the sandbox withholds from every command leaves no trace in a file. So these go by the
 * program that ran, and by whether it got through to a host. */
static void add_standing_fact(const struct gathering *gathering)
{
    static const char *const remote[] = {"git", "rsync", "scp", "sftp", "ssh", NULL};
    static const char *const nesting[] = {"bwrap",  "chrome",  "chromium", "google-chrome",
                                          "podman", "unshare", NULL};
    const struct hints_request *const request = &gathering->request;
    const struct mentions *const mentions = &gathering->findings.mentions;
    const char *const file = policy_files_global_path(&request->sandbox->policy_files);
    const struct endpoint *const reached = &request->traffic->reached;
    const int code = request->work->ending.code;
    if (reached->port != 0 && (code == EXIT_GIT_FATAL || code == EXIT_SSH_ERROR) &&
        has_any(mentions, remote, MENTION_RUN)) {
        char *const grant = git_grant_command(gathering);
        strings_take(
            request->notes,
            text_format("Sandbox: this reached %s:%u, but without the user's keys, ssh agent "
                        "and logins, which no rule in %s opens. If it needs them, ask the "
                        "user to run it, or to lend them to git with: %s",
                        reached->host, reached->port, file, grant));
        free(grant);
    } else if (!gathering->findings.found_no_program && has_any(mentions, nesting, MENTION_RUN)) {
        strings_take(request->notes,
                     text_format("Sandbox: no rule in %s lets a program make namespaces for a "
                                 "sandbox of its own. Turn that off, as with --no-sandbox, or ask "
                                 "the user to run this.",
                                 file));
    }
}

/* Opening the remote's host would only lead to the next failure, for want of a login. */
static void offer_git_login(const struct gathering *gathering)
{
    static const char *const verbs[] = {"fetch", "pull", "push", NULL};
    const struct hints_request *const request = &gathering->request;
    const struct findings *const findings = &gathering->findings;
    const bool was_blocked = request->work->denied_targets->count > 0 ||
                             (findings->count > 0 && findings->items[0].kind == FINDING_HOST_PORT);
    if (was_blocked && has_any(&findings->mentions, git, MENTION_RUN) &&
        has_any(&findings->mentions, verbs, 0)) {
        char *const grant = git_grant_command(gathering);
        strings_take(
            request->notes,
            text_format(
                "Sandbox: git has none of the user's logins here. For a remote of "
                "this project, the user can lend them, and then no host needs a rule in %s: %s",
                policy_files_global_path(&request->sandbox->policy_files), grant));
        free(grant);
    }
}

static void gather(struct offload *offload)
{
    struct gathering *const gathering = CONTAINER_OF(offload, struct gathering, offload);
    findings_gather(&gathering->findings);
    if (has_any(&gathering->findings.mentions, git, MENTION_RUN)) {
        /* The file is usually a link, which is followed only as far as the command could. */
        char *const path = text_format("%s/.git/config", gathering->findings.root);
        int file = view_open(gathering->findings.top, path, true);
        char *const opened = text_format("/proc/self/fd/%d", file);
        git_config_load(AT_FDCWD, opened, 0, &gathering->git_settings);
        io_close(&file);
        free(opened);
        free(path);
    }
}

static void on_gathered(struct offload *offload, bool timed_out)
{
    struct gathering *const gathering = CONTAINER_OF(offload, struct gathering, offload);
    const struct hints_request *const request = &gathering->request;
    gathering->is_stuck = timed_out;
    stuck_count += timed_out;
    for (size_t index = 0; !timed_out && index < gathering->findings.count; index++) {
        const struct finding *const finding = &gathering->findings.items[index];
        struct buffer note = {0};
        buffer_printf(&note, "Sandbox: %s %s", finding->subject, facts[finding->kind]);
        append_cure(&note, finding, request->sandbox);
        strings_take(request->notes, buffer_finish(&note));
    }
    if (!timed_out && gathering->findings.count == 0 && !gathering->findings.has_succeeded) {
        add_standing_fact(gathering);
    }
    if (!timed_out) {
        offer_git_login(gathering);
    }
    work_examined(request->work);
}

static void release(struct offload *offload)
{
    struct gathering *const gathering = CONTAINER_OF(offload, struct gathering, offload);
    stuck_count -= gathering->is_stuck;
    wire_close_descriptors(&gathering->view);
    findings_free(&gathering->findings);
    strings_free(&gathering->git_settings);
    free(gathering);
}

/* Sonbal itself listens on the host for a published port. */
static void add_closed_ports(struct findings *findings, const struct hints_request *request)
{
    const struct port_list *const closed = &request->traffic->closed_ports;
    for (size_t index = 0; index < closed->count; index++) {
        if (!port_list_has(&request->sandbox->policy_files.policy.published,
                           closed->items[index])) {
            findings->closed_ports.items[findings->closed_ports.count++] = closed->items[index];
        }
    }
}

static char *copy_or_empty(const char *text)
{
    return memory_copy_text(text != NULL ? text : "");
}

static bool has_succeeded(const struct work *work)
{
    return work->ending.kind == ENDING_EXITED && work->ending.code == 0;
}

static void describe_command(struct findings *findings, const struct work *work)
{
    const char *const cwd = work->cwd != NULL ? work->cwd : ".";
    findings->root = memory_copy_text(work->root);
    findings->cwd = text_format("%s/%s", cwd[0] == '/' ? "" : work->root, cwd);
    findings->own_path = copy_or_empty(environment_value(work->environment.items, "PATH"));
    findings->user_path = copy_or_empty(getenv("PATH"));
    findings->found_no_program =
        work->ending.kind == ENDING_LAUNCH_FAILED || work->ending.code == EXIT_NO_PROGRAM;
    findings->has_succeeded = has_succeeded(work);
    mentions_read_attempts(&findings->mentions, work->ending.attempts);
    mentions_read_arguments(&findings->mentions, &work->arguments);
    /* Standard error first, but test runners and `2>&1` put errors on standard output. */
    for (size_t stream = STREAM_COUNT; stream-- > 0;) {
        const struct capture *const output = &work->captures[stream];
        struct buffer latest = {0};
        capture_read(output, capture_latest(output, LOOK_BYTES), output->total, LOOK_BYTES,
                     &latest);
        mentions_read_output(&findings->mentions, buffer_bytes(&latest));
        buffer_free(&latest);
    }
}

/* A shell's line has the status of its last command, as in `make 2>&1 | tail`. */
static bool may_hide_failure(const struct work *work)
{
    const char *const line = work->arguments.items[work->arguments.count - 1];
    return work->ending.attempts[0] != '\0' ||
           (strpbrk(line, "|;\n") != NULL &&
            (work->captures[STREAM_ERROR].total > 0 || strstr(line, "2>&1") != NULL));
}

static bool has_failed(const struct work *work)
{
    const struct ending *const ending = &work->ending;
    return work->options.kind == TASK_COMMAND && !work->is_search && !work->cancelled &&
           ((ending->kind == ENDING_LAUNCH_FAILED && ending->stage != LAUNCH_FORK) ||
            ending->kind == ENDING_SIGNALED || ending->kind == ENDING_TIMED_OUT ||
            (ending->kind == ENDING_EXITED && (ending->code != 0 || may_hide_failure(work))));
}

void hints_gather(const struct hints_request *request)
{
    struct descriptors view = {0};
    if (!has_failed(request->work) || stuck_count > 0 ||
        !namespaces_copy_view(&request->sandbox->namespaces, &view)) {
        work_examined(request->work);
        return;
    }
    struct gathering *const gathering = memory_zeroed(sizeof *gathering);
    gathering->offload = (struct offload){.run = gather, .done = on_gathered, .release = release};
    gathering->request = *request;
    gathering->view = view;
    gathering->findings.top = view.items[VIEW_TOP];
    describe_command(&gathering->findings, request->work);
    if (!gathering->findings.has_succeeded) {
        add_closed_ports(&gathering->findings, request);
    }
    offload_perform(&gathering->offload, GATHER_MS);
}

void hints_prepare(struct work *work)
{
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        work->captures[stream].tail_limit = LOOK_BYTES;
    }
}
