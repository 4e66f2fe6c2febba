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
    update->kind = is_nothing(update->new)   ? UPDATE_DELETE
                   : is_nothing(update->old) ? UPDATE_CREATE
                                             : UPDATE_FORCE;
    return git_is_object_name(update->old) && git_is_object_name(update->new) &&
           is_ref_name(update->ref);
}

void ref_update_classify(struct ref_update *update)
{
    struct strings none = {0};
    const char *const ancestry[] = {"merge-base", "--is-ancestor", update->old, update->new, NULL};
    if (update->kind == UPDATE_FORCE && !text_starts_with(update->ref, TAGS) &&
        git_lines(ancestry, &none)) {
        update->kind = UPDATE_ADVANCE;
    }
    strings_free(&none);
}

bool ref_update_starts_at_remote(const struct ref_update *update, const struct ref_listing *remote)
{
    for (size_t index = 0; index < remote->names.count; index++) {
        if (strcmp(remote->names.items[index], update->ref) == 0) {
            return strcmp(remote->objects.items[index], update->old) == 0;
        }
    }
    return is_nothing(update->old);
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

/* Those that `tip` has, and the objects in `others` lack. Each of its lines is "^OBJECT". A remote
 * may list an object that it will not send, and without that one more commits are shown. */
static bool add_commits(const char *verb, const char *tip, const char *others,
                        struct strings *lines)
{
    struct strings found = {0};
    const bool listed =
        git_lines_for_input(
            (const char *[]){"rev-list", "--count", "--ignore-missing", "--stdin", tip, "--", NULL},
            bytes_of_text(others), &found) &&
        git_lines_for_input((const char *[]){"rev-list", "--max-count", COMMITS_SHOWN,
                                             "--no-commit-header", "--format=%h %s (%an)",
                                             "--ignore-missing", "--stdin", tip, "--", NULL},
                            bytes_of_text(others), &found);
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
    return listed;
}

static bool loses_ref(const struct ref_update *updates, size_t count, const char *ref)
{
    for (size_t index = 0; index < count; index++) {
        if ((updates[index].kind == UPDATE_DELETE || updates[index].kind == UPDATE_FORCE) &&
            strcmp(updates[index].ref, ref) == 0) {
            return true;
        }
    }
    return false;
}

/* `branches` and `kept` are as add_commits takes them. */
static bool add_changed_commits(const struct ref_update *update, const char *branches,
                                const char *kept, struct strings *lines)
{
    char *const old = text_format("^%s\n", update->old);
    char *const new = text_format("^%s\n", update->new);
    const bool deletes = update->kind == UPDATE_DELETE;
    const bool loses = deletes || update->kind == UPDATE_FORCE;
    const bool added =
        (deletes || add_commits("gains", update->new,
                                update->kind == UPDATE_CREATE ? branches : old, lines)) &&
        (!loses || add_commits("loses", update->old, deletes ? kept : new, lines));
    free(new);
    free(old);
    return added;
}

bool ref_updates_describe(const struct ref_update *updates, size_t count,
                          const struct ref_listing *remote, bool with_commits,
                          struct strings *lines)
{
    static const char *const verbs[] = {[UPDATE_CREATE] = "create",
                                        [UPDATE_ADVANCE] = "update",
                                        [UPDATE_FORCE] = "force",
                                        [UPDATE_DELETE] = "delete"};
    struct buffer branches = {0};
    struct buffer kept = {0}; /* The branches and tags whose commits stay after the push. */
    for (size_t index = 0; with_commits && index < remote->names.count; index++) {
        const char *const ref = remote->names.items[index];
        const bool is_branch = text_starts_with(ref, BRANCHES);
        if (is_branch) {
            buffer_printf(&branches, "^%s\n", remote->objects.items[index]);
        }
        if ((is_branch || text_starts_with(ref, TAGS)) && !loses_ref(updates, count, ref)) {
            buffer_printf(&kept, "^%s\n", remote->objects.items[index]);
        }
    }
    bool described = true;
    for (const struct ref_update *update = updates; update < updates + count; update++) {
        const bool deletes = update->kind == UPDATE_DELETE;
        strings_take(lines,
                     text_format("%s %s %s %.12s", verbs[update->kind], update->ref,
                                 deletes ? "at" : "to", deletes ? update->old : update->new));
        described =
            described && (!with_commits || add_changed_commits(update, buffer_text(&branches),
                                                               buffer_text(&kept), lines));
    }
    buffer_free(&kept);
    buffer_free(&branches);
    return described;
}
