#include "runtime/sandbox/git_round.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/inode.h"
#include "runtime/git/folder.h"
#include "runtime/git/record.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/git_survey.h"
#include "runtime/sandbox/git_worktree_hooks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* Each takes about nine mounts. Past this, one that has nothing to lose is only disarmed. */
    GUARDED_MAX = 48,
    MADE_MAX = 4096,
};

/* Package managers and build systems clone into these, and must be able to remove them. */
static const char *const tool_folders[] = {"/node_modules/", "/_deps/",     "/.venv/",
                                           "/.terraform/",   "/checkouts/", "/.cache/"};

enum reach { REACH_IN_USE, REACH_BARE, REACH_READ_ONLY };

struct tally {
    struct git_round *round;
    struct git_findings findings;
    size_t guarded;
    size_t made;
    bool is_own_unguarded;
};

static bool open_repository(const char *path, struct git_repository *repository)
{
    int place = open_exactly(AT_FDCWD, path, O_DIRECTORY);
    struct stat status;
    repository->path = path;
    repository->folder = place >= 0 ? openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    io_close(&place);
    if (repository->folder < 0 || fstat(repository->folder, &status) != 0) {
        sandbox_fail_if_unsure(path);
        io_close(&repository->folder);
        return false;
    }
    uint64_t generation = inode_generation(repository->folder);
    if (generation == 0) {
        inode_birth(repository->folder, &generation);
    }
    snprintf(repository->identity, sizeof repository->identity, "%" PRIx64 "-%" PRIx64,
             (uint64_t)status.st_ino, generation);
    return true;
}

static bool is_roots_own(const struct git_places *places, const char *path)
{
    return (places->own != NULL && strcmp(path, places->own) == 0) ||
           (places->common != NULL && strcmp(path, places->common) == 0);
}

static bool is_in_tool_folder(const struct git_places *places, const char *path)
{
    const char *const inner = path_beneath(places->root, path);
    char *const spelled = text_format("/%s", inner != NULL ? inner : path);
    bool found = false;
    for (size_t index = 0; index < COUNT_OF(tool_folders); index++) {
        found |= strstr(spelled, tool_folders[index]) != NULL;
    }
    free(spelled);
    return found;
}

/* Whether an idle round would guard it although it has nothing that disarming would take away. */
static bool is_wanted(const struct tally *tally, const struct git_repository *repository,
                      enum reach reach, bool is_made, const char *worktree_file)
{
    const struct git_places *const places = tally->round->disarming.places;
    const char *const path = repository->path;
    if (!git_find_entry(path, "config", S_IFREG) && !git_find_entry(path, "commondir", S_IFREG)) {
        return false;
    }
    /* No command can make a worktree where it cannot write. */
    const bool is_users =
        !is_made || (worktree_file != NULL && git_is_elsewhere(places, worktree_file));
    return is_roots_own(places, path) ||
           (tally->guarded < GUARDED_MAX &&
            ((reach == REACH_IN_USE && is_users && !is_in_tool_folder(places, path)) ||
             git_has_logins(repository)));
}

static void take_writable(struct tally *tally, const struct git_repository *repository,
                          enum reach reach)
{
    struct git_round *const round = tally->round;
    const char *const identity = repository->identity;
    const bool is_known = git_record_has(&round->record, GIT_ENTRY_GUARDED, identity, NULL);
    const bool is_made =
        git_record_has(&round->record, GIT_ENTRY_MADE, identity, NULL) ||
        (!round->is_idle && !git_record_has(&round->record, GIT_ENTRY_UNGUARDED, identity, NULL));
    char *const file = git_find_worktree_file(repository->path);
    const bool wanted = is_known || is_wanted(tally, repository, reach, is_made, file);
    if (file != NULL) {
        strings_take(&round->needs.worktrees, file);
    }
    if (is_known ||
        (round->is_idle &&
         (wanted || git_is_armed(round->disarming.places, repository->path, repository->folder)))) {
        if (round->is_idle && reach == REACH_IN_USE) {
            git_adopt(repository);
            path_cache_refresh();
        }
        git_record_add(&round->new_record, GIT_ENTRY_GUARDED, identity, repository->path);
        git_protect(round, repository);
        tally->guarded++;
        return;
    }
    /* While idle, this can only mend the paths in a repository that the user has moved. */
    git_disarm(&round->disarming, repository->path, repository->folder, is_made && !round->is_idle);
    if (file != NULL && !round->is_idle) {
        git_worktree_hooks_disarm(round, repository->path, file);
    }
    if (wanted && git_has_logins(repository)) {
        git_hide_logins(round, repository);
        strings_add(&round->needs.unguarded, repository->path);
        tally->guarded++;
    }
    if (tally->made++ < MADE_MAX) {
        git_record_add(&round->new_record, is_made ? GIT_ENTRY_MADE : GIT_ENTRY_UNGUARDED, identity,
                       "");
    }
    tally->is_own_unguarded |= is_roots_own(round->disarming.places, repository->path);
    tally->findings.has_unguarded = true;
    tally->findings.has_candidates |= wanted;
}

static void take_each(struct tally *tally, const struct strings *paths, enum reach reach)
{
    for (size_t index = 0; index < paths->count; index++) {
        struct git_repository repository;
        path_cache_report_progress();
        if (!open_repository(paths->items[index], &repository)) {
            continue;
        }
        if (reach == REACH_READ_ONLY) {
            git_hide_logins(tally->round, &repository);
        } else {
            take_writable(tally, &repository, reach);
        }
        io_close(&repository.folder);
    }
}

/* A guarded repository that is out of sight stays in the record: while commands run, because they
 * keep its mounts, and otherwise so that `release` can find it. */
static void keep_unseen(struct git_round *round)
{
    for (size_t index = 0; index < round->record.count; index++) {
        const char *const entry = round->record.items[index];
        const char *const space = strchr(entry, ' ');
        if (space == NULL || strings_contain(&round->new_record, entry)) {
            continue;
        }
        char *const identity = text_format("%.*s", (int)(space - entry - 1), entry + 1);
        char *const settings = text_format("%s/" GIT_SETTINGS_FOLDER, space + 1);
        const bool is_seen = git_record_has(&round->new_record, GIT_ENTRY_GUARDED, identity, NULL);
        const bool was_guarded = entry[0] == GIT_ENTRY_GUARDED || entry[0] == GIT_ENTRY_FORMER;
        if (!is_seen && !round->is_idle && entry[0] != GIT_ENTRY_MADE &&
            entry[0] != GIT_ENTRY_UNGUARDED) {
            strings_add(&round->new_record, entry);
        } else if (!is_seen && was_guarded && !io_is_missing(settings)) {
            git_record_add(&round->new_record, GIT_ENTRY_FORMER, identity, space + 1);
        }
        free(settings);
        free(identity);
    }
}

static void add_roots_needs(const struct tally *tally)
{
    const struct git_places *const places = tally->round->disarming.places;
    struct git_needs *const needs = &tally->round->needs;
    /* Whether its `.git` is a file or a link, a command must not make it lead elsewhere. */
    if (!tally->is_own_unguarded && git_find_entry(places->root, ".git", S_IFREG) != NULL) {
        strings_take(&needs->frozen, text_format("%s/.git", places->root));
        strings_take(&needs->unguarded, text_format("%s/.git", places->root));
    } else if (!tally->is_own_unguarded && places->own != NULL) {
        strings_take(&needs->frozen, text_format("%s/.git/hooks", places->root));
    }
    if (places->common != NULL) {
        strings_add(&needs->writable, places->common);
        strings_take(&needs->frozen, text_format("%s/modules", places->common));
        strings_extend(&needs->hidden, &places->beside);
        strings_extend(&needs->removable, &places->beside);
    }
}

struct git_findings git_round_run(struct git_round *round)
{
    struct tally tally = {.round = round};
    struct git_survey survey = {0};
    if (!git_record_load(round->store, &round->record)) {
        sandbox_fail_to("read the record in", round->store);
        return tally.findings;
    }
    git_protect_global(round);
    git_survey_take(round->disarming.places, &survey);
    for (size_t index = 0; !round->is_idle && index < survey.stray.count; index++) {
        git_set_aside(&round->disarming, survey.stray.items[index]);
    }
    take_each(&tally, &survey.in_use, REACH_IN_USE);
    take_each(&tally, &survey.bare, REACH_BARE);
    take_each(&tally, &survey.read_only, REACH_READ_ONLY);
    add_roots_needs(&tally);
    keep_unseen(round);
    if (sandbox_failure() == NULL && !strings_equal(&round->record, &round->new_record) &&
        !git_record_save(round->store, &round->new_record)) {
        sandbox_fail_to("write to", round->store);
    }
    git_survey_free(&survey);
    return tally.findings;
}
