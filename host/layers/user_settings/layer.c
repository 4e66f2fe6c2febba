#include "host/layers/user_settings/user_settings.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/text/pattern.h"
#include "host/layers/sandbox/sandbox.h"
#include "host/layers/user_settings/outer_repository.h"
#include "host/layers/user_settings/private_files.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DISK_MS = 10 * 1000, ROOTS_MAX = 8, GIT_FATAL = 128, WORD_BYTES_MAX = 16 };

/* What was found for one root. It holds for as long as its stamps and the allow rules do. */
struct finding {
    struct carried carried;
    uint64_t rules_hash;
    struct outer_repository repository;
    char *view;           /* Stands for the outer repository's git folder, if rules open that. */
    char *private_store;  /* Stands for carried.pnpm_store. */
    bool is_history_open; /* By the view, or because a rule opens the git folder whole. */
    unsigned users;
};

struct admission {
    struct offload offload;
    struct work *work;
    struct finding *finding;
};

struct note {
    struct attachment attachment;
    const struct work *work;
    struct finding *finding;
    char *settings_file;
};

/* The latest first. */
static struct finding *findings[ROOTS_MAX];

static void release_finding(struct finding *finding)
{
    if (finding != NULL && --finding->users == 0) {
        carried_free(&finding->carried);
        outer_repository_free(&finding->repository);
        free(finding->view);
        free(finding->private_store);
        free(finding);
    }
}

/* The place of the root's finding, or else the last place. */
static size_t place_of(const char *root)
{
    size_t index = 0;
    while (index + 1 < ROOTS_MAX &&
           (findings[index] == NULL || strcmp(findings[index]->carried.root, root) != 0)) {
        index++;
    }
    return index;
}

static uint64_t hash_rules(const struct policy *policy)
{
    uint64_t hash = TEXT_HASH_START;
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->allow && rule->capability != CAPABILITY_NETWORK) {
            hash = text_hash(text_hash(hash, capability_names[rule->capability]), rule->match);
        }
    }
    return hash;
}

/* Whether a word of the command line, which may be a shell's, is one of `programs`. */
static bool names_program(const struct work *work, const char *programs)
{
    static const char breaks[] = " \t\n/;&|()'\"`";
    bool found = false;
    for (size_t index = 0; !found && index < work->arguments.count; index++) {
        for (const char *at = work->arguments.items[index]; !found && *at != '\0';) {
            const size_t length = strcspn(at, breaks);
            char word[WORD_BYTES_MAX] = "";
            memcpy(word, at, length < sizeof word ? length : 0);
            found = word[0] != '\0' && pattern_word_matches(bytes_of_text(programs), word);
            at += length + strspn(at + length, breaks);
        }
    }
    return found;
}

static void describe_failure(const struct work *work, const struct finding *finding,
                             const char *settings_file, struct result *result)
{
    const struct carried *const carried = &finding->carried;
    struct buffer logins = {0};
    for (size_t index = 0; index < carried->logins.count; index++) {
        if (names_program(work, carried->login_users.items[index])) {
            buffer_printf(&logins, "%s%s", logins.length > 0 ? ", " : "",
                          carried->logins.items[index]);
        }
    }
    if (logins.length > 0) {
        result_note(result,
                    "Sandbox: these logins of the user's were left out: %s. If a registry asked "
                    "for one, ask the user to run this outside. The sandbox's settings are in %s.",
                    logins.data, settings_file);
    }
    buffer_free(&logins);
    if (finding->repository.top == NULL || work->ending.code < GIT_FATAL ||
        !names_program(work, "git")) {
        return;
    }
    if (finding->view != NULL) {
        result_note(result,
                    "Sandbox: the repository %s is outside the project, so git can only read it. "
                    "Ask the user to commit, or to run `sonbal init` in the folder that holds it. "
                    "The sandbox's settings are in %s.",
                    finding->repository.common, settings_file);
    } else if (!finding->is_history_open) {
        result_note(result,
                    "Sandbox: the repository %s is outside the project. To read its history, ask "
                    "the user to run `sonbal init` in the project and accept its offer, "
                    "which adds rules to %s.",
                    finding->repository.common, settings_file);
    }
}

static void describe(const struct attachment *attachment, struct result *result)
{
    const struct note *const note = CONTAINER_OF(attachment, struct note, attachment);
    const struct work *const work = note->work;
    const struct strings *const problems = &note->finding->carried.problems;
    for (size_t index = 0; index < problems->count; index++) {
        result_note(result, "Sandbox: %s. The sandbox's settings are in %s.",
                    problems->items[index], note->settings_file);
    }
    const struct carried *const carried = &note->finding->carried;
    for (size_t index = 0; index < carried->workspaces.count; index++) {
        if (names_program(work, carried->workspace_users.items[index])) {
            result_note(result, "Sandbox: %s. The sandbox's settings are in %s.",
                        carried->workspaces.items[index], note->settings_file);
        }
    }
    if (work->state == WORK_ENDED && work->ending.kind == ENDING_EXITED && work->ending.code != 0) {
        describe_failure(work, note->finding, note->settings_file, result);
    }
}

static void release_note(struct attachment *attachment)
{
    struct note *const note = CONTAINER_OF(attachment, struct note, attachment);
    release_finding(note->finding);
    free(note->settings_file);
    free(note);
}

static void apply(struct work *work, struct finding *finding)
{
    /* The folders above the root are on another file system here, where git would stop looking. */
    if (finding->is_history_open) {
        environment_set(&work->environment, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    }
    if (finding->view != NULL) {
        sandbox_share(work, finding->view, finding->repository.common);
    }
    if (finding->private_store != NULL) {
        sandbox_share_writable(work, finding->private_store, finding->carried.pnpm_store);
    }
    struct note *const note = memory_allocate(sizeof *note);
    *note = (struct note){{.describe = describe, .release = release_note},
                          work,
                          finding,
                          memory_copy_text(sandbox_settings_file(work))};
    finding->users++;
    work_attach(work, &note->attachment);
    work_continue(work);
}

static void find_history(struct finding *finding)
{
    struct carried *const carried = &finding->carried;
    char *const marker = text_format("%s/.git", carried->root);
    stamps_add(&carried->stamps, marker, STAMP_IDENTITY);
    free(marker);
    finding->repository = outer_repository_find(carried->root);
    const char *const common = finding->repository.common;
    if (common == NULL) {
        return;
    }
    char *const objects = text_format("%s/objects", common);
    finding->is_history_open = path_beneath_any(&carried->readable, objects);
    if (finding->is_history_open && !path_beneath_any(&carried->readable, common)) {
        finding->view = shell_state_path(carried->root, "repository");
        outer_repository_make_view(&finding->repository, carried, finding->view);
        stamps_add(&carried->stamps, finding->view, STAMP_IDENTITY);
    }
    free(objects);
}

static void refresh(struct offload *offload)
{
    struct finding *const finding = CONTAINER_OF(offload, struct admission, offload)->finding;
    struct carried *const carried = &finding->carried;
    char *const folder = shell_state_path(carried->root, NULL);
    char *const lock_path = shell_state_path(carried->root, "lock");
    /* Any other failure to lock is one to write too, and is reported as that. */
    int lock = io_make_folders(folder, 0700) ? locked_file_try_lock(lock_path) : -1;
    offload->retry = lock < 0 && errno == ETIMEDOUT;
    if (!offload->retry) {
        carried_read_all(carried);
        private_files_update(carried);
        find_history(finding);
    }
    if (carried->pnpm_store != NULL && !place_is_system(carried->pnpm_store) &&
        !place_is_reserved(carried->pnpm_store)) {
        finding->private_store = shell_state_path(carried->root, "pnpm-store");
        io_make_folders(finding->private_store, 0700);
        stamps_add(&carried->stamps, finding->private_store, STAMP_IDENTITY);
    }
    io_close(&lock);
    free(lock_path);
    free(folder);
}

static void on_refreshed(struct offload *offload, bool timed_out)
{
    struct admission *const admission = CONTAINER_OF(offload, struct admission, offload);
    struct finding *const finding = admission->finding;
    if (timed_out || finding->carried.file_count == 0) {
        work_refuse(admission->work, "sandbox_unavailable",
                    "the user's settings for git and packages could not be read in time; check the "
                    "disks of %s and %s, and try again",
                    folders()->home, folders()->state);
        return;
    }
    const size_t place = place_of(finding->carried.root);
    release_finding(findings[place]);
    memmove(findings + 1, findings, place * sizeof(struct finding *));
    findings[0] = finding;
    finding->users++;
    apply(admission->work, finding);
}

static void release_admission(struct offload *offload)
{
    struct admission *const admission = CONTAINER_OF(offload, struct admission, offload);
    release_finding(admission->finding);
    free(admission);
}

/* A file tool needs the view too, since HEAD decides which secrets it may read. */
static bool opens_history(const struct policy *policy)
{
    bool opens = false;
    for (size_t index = 0; !opens && index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        opens = rule->allow && strcmp(path_last_name(rule->match), "objects") == 0;
    }
    return opens;
}

static void admit(struct work *work)
{
    if (!sandbox_covers(work) ||
        (work->options.kind != TASK_COMMAND && !opens_history(sandbox_policy(work)))) {
        work_continue(work);
        return;
    }
    const struct policy *const policy = sandbox_policy(work);
    const uint64_t rules_hash = hash_rules(policy);
    struct finding *const known = findings[place_of(work->root)];
    if (known != NULL && strcmp(known->carried.root, work->root) == 0 &&
        known->rules_hash == rules_hash && stamps_are_current(&known->carried.stamps)) {
        apply(work, known);
        return;
    }
    struct finding *const finding = memory_allocate(sizeof *finding);
    *finding = (struct finding){carried_prepare(work->root, policy), rules_hash, .users = 1};
    struct admission *const admission = memory_allocate(sizeof *admission);
    *admission = (struct admission){
        {.run = refresh, .done = on_refreshed, .release = release_admission}, work, finding};
    offload_perform(&admission->offload, DISK_MS);
}

const struct layer user_settings_layer = {.admit = admit};
