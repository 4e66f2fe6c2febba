#include "host/cli/commands/allow_git.h"

#include "host/base/text/quote.h"
#include "host/base/text/terminal.h"
#include "host/cli/arguments/project.h"
#include "host/layers/events/events.h"
#include "host/layers/host_tools/git/mirror.h"
#include "host/layers/host_tools/git/pin.h"
#include "host/layers/host_tools/git/process.h"
#include "host/layers/host_tools/git/summary.h"
#include "host/layers/host_tools/grants/program.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BRANCHES "refs/heads/"

static char *add_branches(const struct strings *patterns, struct git_remote *remote)
{
    for (size_t index = 0; index < patterns->count; index++) {
        const char *pattern = patterns->items[index];
        pattern += text_starts_with(pattern, BRANCHES) ? strlen(BRANCHES) : 0;
        if (pattern[0] == '\0' || text_starts_with(pattern, "refs/") ||
            strpbrk(pattern, " :~^") != NULL) {
            return text_format("\"%s\" matches no branch; give a branch's name, or a pattern such "
                               "as 'agent/*'. A tag always asks",
                               patterns->items[index]);
        }
        strings_add_once(&remote->branches, pattern);
    }
    return NULL;
}

/* Patterns that were given for other URLs do not carry over. */
static char *add_remote(const struct git_order *order, const char *folder,
                        struct git_permits *permits)
{
    struct git_remote remote = {0};
    struct git_remote *place = git_permits_find(permits, order->remote);
    char *problem = place == NULL && permits->remote_count == GIT_REMOTES_MAX
                        ? text_format("%d remotes are allowed; remove one", GIT_REMOTES_MAX)
                        : add_branches(&order->branches, &remote);
    problem =
        problem != NULL ? problem : git_pin_remote(order->root, folder, order->remote, &remote);
    if (problem != NULL) {
        git_remote_free(&remote);
        return problem;
    }
    bool is_same = place != NULL && place->urls.count == remote.urls.count;
    for (size_t index = 0; is_same && index < remote.urls.count; index++) {
        is_same = strcmp(place->urls.items[index], remote.urls.items[index]) == 0;
    }
    for (size_t index = 0; is_same && index < place->branches.count; index++) {
        strings_add_once(&remote.branches, place->branches.items[index]);
    }
    place = place != NULL ? place : &permits->remotes[permits->remote_count++];
    git_remote_free(place);
    *place = remote;
    return NULL;
}

/* With patterns, only those go. */
static char *remove_remote(const struct git_order *order, struct git_permits *permits)
{
    struct git_remote *const remote = git_permits_find(permits, order->remote);
    if (remote == NULL) {
        return text_format("%s is not allowed here; `sonbal status` lists what is", order->remote);
    }
    if (order->branches.count == 0) {
        git_remote_free(remote);
        *remote = permits->remotes[--permits->remote_count];
        permits->remotes[permits->remote_count] = (struct git_remote){0};
        return NULL;
    }
    struct git_remote named = {0};
    struct strings kept = {0};
    char *problem = add_branches(&order->branches, &named);
    for (size_t index = 0; index < remote->branches.count; index++) {
        if (!strings_contain(&named.branches, remote->branches.items[index])) {
            strings_add(&kept, remote->branches.items[index]);
        }
    }
    if (problem == NULL && kept.count + named.branches.count != remote->branches.count) {
        problem = text_format("%s has no such pattern; `sonbal status` lists them", order->remote);
    }
    strings_free(&remote->branches);
    remote->branches = kept;
    git_remote_free(&named);
    return problem;
}

static char *change(const struct git_order *order, const char *root, const char *folder,
                    struct git_permits *permits)
{
    if (order->remote != NULL) {
        return order->removes ? remove_remote(order, permits) : add_remote(order, folder, permits);
    }
    const bool signed_before = permits->signer.format != NULL;
    git_signer_free(&permits->signer);
    return !order->removes ? git_pin_signer(root, folder, &permits->signer)
           : signed_before ? NULL
                           : text_format("signing is not allowed for %s; try it %s --global",
                                         order->root != NULL ? root : "every project",
                                         order->root != NULL ? "with" : "without");
}

static void report_remote(const struct git_remote *remote)
{
    char *const patterns = quote_words(&remote->branches);
    terminal_say(TONE_GOOD, "Commands can now fetch from and push to %s, with your login.",
                 remote->name);
    for (size_t index = 0; index < remote->urls.count; index++) {
        terminal_say(TONE_PLAIN, "  %s %s", index == 0 ? "Fetch from" : "Push to   ",
                     remote->urls.items[index]);
    }
    if (remote->branches.count > 0) {
        terminal_say(TONE_PLAIN, "These branches go without a question: %s", patterns);
    }
    terminal_say(TONE_PLAIN, "%s",
                 remote->branches.count > 0
                     ? "Any other asks, as does every forced update, deletion and tag."
                     : "Every push asks. --push PATTERN names branches that need no question.");
    free(patterns);
}

static void report(const struct git_order *order, struct git_permits *permits)
{
    const struct git_remote *const remote =
        order->remote != NULL ? git_permits_find(permits, order->remote) : NULL;
    if (remote != NULL) {
        report_remote(remote);
    } else if (order->remote != NULL) {
        terminal_say(TONE_PLAIN, "Commands can no longer use your login for %s.", order->remote);
    } else if (order->removes) {
        terminal_say(TONE_PLAIN, "That leave to sign is gone.");
    } else {
        terminal_say(TONE_GOOD, "The host now signs commands' commits and tags, with %s and %s.",
                     permits->signer.program, permits->signer.key);
    }
    events_record("git_allowed", order->root,
                  git_permits_describe(order->root != NULL ? order->root : GIT_EVERY_PROJECT));
}

bool allow_git(const struct git_order *order)
{
    const char *const root = order->root != NULL ? order->root : GIT_EVERY_PROJECT;
    char *const folder = git_permits_folder(root);
    char *const lock_path = text_format("%s/lock", folder);
    struct git_permits permits = {0};
    program_distrust_writable(order->policy);
    int lock = io_make_folders(folder, 0700) ? locked_file_lock(lock_path) : -1;
    char *problem = lock >= 0 ? git_permits_load(folder, &permits)
                              : text_format("%s: %s; try again, or name another state folder",
                                            lock_path, locked_file_lock_error(errno));
    const bool loaded = problem == NULL;
    char *const git = loaded && !order->removes ? program_find("git", root, &problem) : NULL;
    git_use(git);
    problem = problem != NULL ? problem : change(order, root, folder, &permits);
    problem = problem != NULL ? problem : git_permits_save(folder, &permits);
    if (problem == NULL) {
        mirrors_prune(folder, &permits);
        report(order, &permits);
    }
    git_permits_free(&permits);
    io_close(&lock);
    free(git);
    free(lock_path);
    free(folder);
    return project_check(problem);
}
