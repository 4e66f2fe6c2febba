#include "host/layers/host_tools/git/push_review.h"

#include "host/base/text/pattern.h"
#include "host/layers/host_tools/git/packet.h"
#include "host/layers/host_tools/git/process.h"
#include "runtime/base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define BRANCHES "refs/heads/"
#define TAGS "refs/tags/"
#define COMMITS_SHOWN "20"

enum { REF_BYTES_MAX = 255, COMMIT_LINE_BYTES_MAX = 120 };

static bool is_nothing(const char *object)
{
    return object[strspn(object, "0")] == '\0';
}

/* The rules of git-check-ref-format(1). */
static bool is_ref_name(const char *ref)
{
    return text_starts_with(ref, "refs/") && strlen(ref) <= REF_BYTES_MAX &&
           !pattern_text_matches("[[:cntrl:] ~^:?*[\\]|\\.\\.|@\\{|/[./]|[./]$|\\.lock(/|$)", ref,
                                 true);
}

bool ref_update_parse(char *line, struct ref_update *update)
{
    update->old = strsep(&line, " ");
    update->new = line != NULL ? strsep(&line, " ") : "";
    update->ref = line != NULL ? line : "";
    if (!git_is_object_name(update->old) || !git_is_object_name(update->new) ||
        !is_ref_name(update->ref)) {
        return false;
    }
    struct strings none = {0};
    const char *const ancestry[] = {"merge-base", "--is-ancestor", update->old, update->new, NULL};
    update->kind = is_nothing(update->new)   ? UPDATE_DELETE
                   : is_nothing(update->old) ? UPDATE_CREATE
                   : !text_starts_with(update->ref, TAGS) && git_lines(ancestry, &none)
                       ? UPDATE_ADVANCE
                       : UPDATE_FORCE;
    strings_free(&none);
    return true;
}

bool ref_update_starts_at_remote(const struct ref_update *update)
{
    struct strings found = {0};
    git_lines((const char *[]){"show-ref", "--verify", "--hash", update->ref, NULL}, &found);
    const bool starts =
        found.count > 0 ? strcmp(found.items[0], update->old) == 0 : is_nothing(update->old);
    strings_free(&found);
    return starts;
}

const char *ref_update_reason_to_ask(const struct ref_update *update,
                                     const struct strings *branches)
{
    if (update->kind == UPDATE_FORCE || update->kind == UPDATE_DELETE) {
        return update->kind == UPDATE_FORCE ? "a forced update always asks"
                                            : "a deletion always asks";
    }
    if (!text_starts_with(update->ref, BRANCHES)) {
        return text_starts_with(update->ref, TAGS) ? "a tag always asks"
                                                   : "a ref that is no branch always asks";
    }
    const char *const branch = update->ref + strlen(BRANCHES);
    /* git would take such a branch for another ref, in the user's commands too. */
    if (pattern_text_matches("^(refs|heads|tags|remotes)/|^-|(^|/)HEAD$|^[0-9a-f]{40,}$", branch,
                             true)) {
        return "the branch's name reads as another ref's";
    }
    for (size_t index = 0; index < branches->count; index++) {
        if (fnmatch(branches->items[index], branch, 0) == 0) {
            return NULL;
        }
    }
    return "no --push pattern matches the branch";
}

static void list_commits(const char *const *options, const char *tip, const char *const *others,
                         struct strings *found)
{
    struct strings words = {0};
    strings_add_all(&words, options);
    strings_add_all(&words, (const char *[]){tip, "--not", NULL});
    strings_add_all(&words, others);
    strings_add(&words, "--");
    git_lines((const char *const *)words.items, found);
    strings_free(&words);
}

/* Those that `tip` has and `others`, revisions or options of git-rev-list(1), lack. */
static void add_commits(const char *verb, const char *tip, const char *const *others,
                        struct strings *lines)
{
    struct strings found = {0};
    list_commits((const char *[]){"rev-list", "--count", NULL}, tip, others, &found);
    list_commits((const char *[]){"rev-list", "--max-count", COMMITS_SHOWN, "--no-commit-header",
                                  "--format=%h %s (%an)", NULL},
                 tip, others, &found);
    if (found.count > 1) {
        const bool is_whole = strtoull(found.items[0], NULL, 10) == found.count - 1;
        strings_take(lines,
                     text_format("  %s %s commit%s%s:", verb, found.items[0],
                                 found.count > 2 ? "s" : "",
                                 is_whole ? "" : ", the last " COMMITS_SHOWN " of which are"));
    }
    for (size_t index = 1; index < found.count; index++) {
        const struct bytes line = bytes_of_text(found.items[index]);
        strings_take(
            lines, text_format("    %.*s", (int)text_fit(line, COMMIT_LINE_BYTES_MAX), line.data));
    }
    strings_free(&found);
}

/* The options of git-rev-list(1) for the branches and tags whose commits stay after the push. */
static struct strings name_kept_refs(const struct ref_update *updates, size_t count)
{
    static const char *const globs[] = {"--glob=" BRANCHES "*", "--glob=" TAGS "*"};
    struct strings options = {0};
    for (size_t glob = 0; glob < COUNT_OF(globs); glob++) {
        for (size_t index = 0; index < count; index++) {
            if (updates[index].kind == UPDATE_DELETE || updates[index].kind == UPDATE_FORCE) {
                strings_take(&options, text_format("--exclude=%s", updates[index].ref));
            }
        }
        strings_add(&options, globs[glob]);
    }
    return options;
}

static void describe(const struct ref_update *update, bool with_commits,
                     const struct strings *kept_refs, struct strings *lines)
{
    static const char *const verbs[] = {[UPDATE_CREATE] = "create",
                                        [UPDATE_ADVANCE] = "update",
                                        [UPDATE_FORCE] = "force",
                                        [UPDATE_DELETE] = "delete"};
    const bool deletes = update->kind == UPDATE_DELETE;
    strings_take(lines, text_format("%s %s %s %.12s", verbs[update->kind], update->ref,
                                    deletes ? "at" : "to", deletes ? update->old : update->new));
    if (with_commits && !deletes) {
        add_commits(
            "gains", update->new,
            (const char *[]){update->kind == UPDATE_CREATE ? "--branches" : update->old, NULL},
            lines);
    }
    if (with_commits && (deletes || update->kind == UPDATE_FORCE)) {
        add_commits("loses", update->old,
                    deletes ? (const char *const *)kept_refs->items
                            : (const char *const[]){update->new, NULL},
                    lines);
    }
}

void ref_updates_describe(const struct ref_update *updates, size_t count, bool with_commits,
                          struct strings *lines)
{
    struct strings kept_refs = name_kept_refs(updates, count);
    for (size_t index = 0; index < count; index++) {
        describe(&updates[index], with_commits, &kept_refs, lines);
    }
    strings_free(&kept_refs);
}
