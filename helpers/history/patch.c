#include "helpers/history/patch.h"

#include "helpers/history/content.h"
#include "helpers/history/git.h"
#include "helpers/history/steps.h"
#include "runtime/base/text.h"

#include <git2.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    COMMENTS_MAX = 1000,
    COUNTED_BYTES_MAX = 4 * 1024 * 1024,
    PATCHED_BYTES_MAX = 100 * 1024 * 1024,
    OBJECT_ID_DIGITS = 40,
};

/* One side of a change, as git sees it. */
struct side {
    uint32_t mode; /* 0 if git would see no file. */
    struct buffer bytes;
};

static uint32_t git_mode_of(const struct state *state)
{
    return S_ISLNK(state->mode)           ? GIT_FILEMODE_LINK
           : !S_ISREG(state->mode)        ? 0
           : (state->mode & S_IXUSR) != 0 ? GIT_FILEMODE_BLOB_EXECUTABLE
                                          : GIT_FILEMODE_BLOB;
}

static bool load(const struct state *state, uint64_t limit, struct side *side)
{
    side->mode = git_mode_of(state);
    return side->mode == 0 || (state->size <= limit && content_load(&state->hash, &side->bytes));
}

static git_patch *compare(const struct side *old, const struct side *new, bool has_binary_data)
{
    static bool is_ready;
    git_diff_options options;
    git_patch *hunks = NULL;
    is_ready = is_ready || git_libgit2_init() > 0;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = GIT_DIFF_INDENT_HEURISTIC | (has_binary_data ? GIT_DIFF_SHOW_BINARY : 0);
    if (!is_ready || git_patch_from_buffers(&hunks, buffer_text(&old->bytes), old->bytes.length,
                                            "file", buffer_text(&new->bytes), new->bytes.length,
                                            "file", &options) != 0) {
        memory_exhausted();
    }
    return hunks;
}

void patch_count_lines(const struct change *change, struct line_counts *counts)
{
    struct side old = {0};
    struct side new = {0};
    if (!hash_equal(&change->before.hash, &change->after.hash) && !git_is_inner(change->path) &&
        load(&change->before, COUNTED_BYTES_MAX, &old) &&
        load(&change->after, COUNTED_BYTES_MAX, &new)) {
        size_t added = 0;
        size_t removed = 0;
        git_patch *const hunks = compare(&old, &new, false);
        git_patch_line_stats(NULL, &added, &removed, hunks);
        git_patch_free(hunks);
        counts->added += added;
        counts->removed += removed;
    }
    buffer_free(&old.bytes);
    buffer_free(&new.bytes);
}

/* Spells a path as git does: as it is, or in double quotes with C's escapes. The caller frees it.
 */
static char *spell(const char *prefix, const char *path)
{
    struct buffer text = {0};
    text_append_escaped(&text, bytes_of_text(path), TEXT_ESCAPE_CONTROLS);
    const bool is_plain = text.length == strlen(path) && strpbrk(path, "\"\\\t\n") == NULL;
    buffer_cut(&text, 0);
    buffer_printf(&text, "%s%s", is_plain ? "" : "\"", prefix);
    for (const unsigned char *byte = (const unsigned char *)path; *byte != '\0'; byte++) {
        if (is_plain || (*byte >= ' ' && *byte <= '~' && *byte != '"' && *byte != '\\')) {
            buffer_append(&text, byte, 1);
        } else {
            buffer_printf(&text, "\\%03o", *byte);
        }
    }
    buffer_append_text(&text, is_plain ? "" : "\"");
    return buffer_finish(&text);
}

static void append_object_id(struct buffer *text, const struct side *side)
{
    git_oid id = {0};
    if (side->mode != 0) {
        git_odb_hash(&id, buffer_text(&side->bytes), side->bytes.length, GIT_OBJECT_BLOB);
    }
    buffer_printf(text, "%.*s", OBJECT_ID_DIGITS, git_oid_tostr_s(&id));
}

/* libgit2 knows neither the modes nor the names here, so its own header is left out. */
static void append_hunks(struct patch *patch, const char *old_name, const char *new_name,
                         const struct side *old, const struct side *new)
{
    git_buf printed = {0};
    git_patch *const hunks = compare(old, new, patch->has_binary_data);
    if (git_patch_to_buf(&printed, hunks) != 0) {
        memory_exhausted();
    }
    buffer_append_text(&patch->text, "index ");
    append_object_id(&patch->text, old);
    buffer_append_text(&patch->text, "..");
    append_object_id(&patch->text, new);
    if (old->mode == new->mode) {
        buffer_printf(&patch->text, " %06o", new->mode);
    }
    buffer_append_text(&patch->text, "\n");
    const bool is_binary = (git_patch_get_delta(hunks)->flags & GIT_DIFF_FLAG_BINARY) != 0;
    const char *const body =
        printed.size > 0 ? strstr(printed.ptr, is_binary ? "\nGIT binary patch\n" : "\n@@ ") : NULL;
    if (body != NULL && !is_binary) {
        /* A tab tells where a name with spaces ends. */
        buffer_printf(&patch->text, "--- %s%s\n+++ %s%s\n", old_name,
                      strchr(old_name, ' ') != NULL ? "\t" : "", new_name,
                      strchr(new_name, ' ') != NULL ? "\t" : "");
    }
    if (body != NULL) {
        buffer_append(&patch->text, body + 1, printed.size - (size_t)(body + 1 - printed.ptr));
    } else if (is_binary) {
        buffer_printf(&patch->text, "Binary files %s and %s differ\n", old_name, new_name);
    }
    git_buf_dispose(&printed);
    git_patch_free(hunks);
}

static void append_file(struct patch *patch, const char *path, const struct side *old,
                        const struct side *new)
{
    char *const old_name = spell("a/", path);
    char *const new_name = spell("b/", path);
    buffer_printf(&patch->text, "diff --git %s %s\n", old_name, new_name);
    if (old->mode == 0) {
        buffer_printf(&patch->text, "new file mode %06o\n", new->mode);
    } else if (new->mode == 0) {
        buffer_printf(&patch->text, "deleted file mode %06o\n", old->mode);
    } else if (old->mode != new->mode) {
        buffer_printf(&patch->text, "old mode %06o\nnew mode %06o\n", old->mode, new->mode);
    }
    if (old->mode == 0 || new->mode == 0 ||
        !bytes_equal(buffer_bytes(&old->bytes), buffer_bytes(&new->bytes))) {
        append_hunks(patch, old->mode != 0 ? old_name : "/dev/null",
                     new->mode != 0 ? new_name : "/dev/null", old, new);
    }
    free(old_name);
    free(new_name);
}

void patch_comment(struct patch *patch, const char *path, const char *comment)
{
    if (++patch->comment_count <= COMMENTS_MAX) {
        char *const name = spell("", path);
        buffer_printf(&patch->comments, "# %s: %s\n", name, comment);
        free(name);
    }
}

static void comment_on(struct patch *patch, const struct change *change, const char *detail)
{
    const char *const verb = change->before.mode == 0  ? "added"
                             : change->after.mode == 0 ? "removed"
                                                       : "changed";
    char *const comment = text_format("%s (%s)", verb, detail);
    patch_comment(patch, change->path, comment);
    free(comment);
}

static void add_contents(struct patch *patch, const struct change *change)
{
    const struct state *const before = &change->before;
    const struct state *const after = &change->after;
    const struct side none = {0};
    struct side old = {.mode = git_mode_of(before)};
    struct side new = {.mode = git_mode_of(after)};
    const bool keeps_type = (before->mode & S_IFMT) == (after->mode & S_IFMT);
    if (!(keeps_type && hash_equal(&before->hash, &after->hash)) &&
        (!load(before, PATCHED_BYTES_MAX, &old) || !load(after, PATCHED_BYTES_MAX, &new))) {
        const enum omission reason =
            before->omission != OMISSION_NONE ? before->omission : after->omission;
        const bool is_large = before->size > PATCHED_BYTES_MAX || after->size > PATCHED_BYTES_MAX;
        comment_on(patch, change,
                   reason == OMISSION_NONE && is_large ? "too large for a patch"
                                                       : omission_phrases[reason]);
    } else if (old.mode != 0 && new.mode != 0 && !keeps_type) {
        append_file(patch, change->path, &old, &none);
        append_file(patch, change->path, &none, &new);
    } else if (old.mode != new.mode || !hash_equal(&before->hash, &after->hash)) {
        append_file(patch, change->path, &old, &new);
    }
    buffer_free(&old.bytes);
    buffer_free(&new.bytes);
}

void patch_add(struct patch *patch, const struct change *change, bool is_implied)
{
    const struct state *const before = &change->before;
    const struct state *const after = &change->after;
    if (git_is_inner(change->path)) {
        patch->git_files += !is_implied;
        patch->has_git_settings |= git_is_setting(change->path, after->mode);
        return;
    }
    if (change_is_left_out(change)) {
        comment_on(patch, change,
                   omission_phrases[state_is_left_out(after) ? after->omission : before->omission]);
        return;
    }
    if (git_mode_of(before) != 0 || git_mode_of(after) != 0) {
        add_contents(patch, change);
    } else if (!is_implied && (before->mode & S_IFMT) != (after->mode & S_IFMT)) {
        comment_on(patch, change,
                   S_ISDIR(before->mode) || S_ISDIR(after->mode) ? "an empty folder"
                                                                 : "a pipe, a socket or a device");
    }
    if ((before->mode & S_IFMT) == (after->mode & S_IFMT) && before->mode != after->mode &&
        git_mode_of(before) == git_mode_of(after)) {
        char *const modes =
            text_format("mode %o to %o", before->mode & ALLPERMS, after->mode & ALLPERMS);
        comment_on(patch, change, modes);
        free(modes);
    }
}

void patch_finish(struct patch *patch)
{
    buffer_append_text(&patch->text, buffer_text(&patch->comments));
    buffer_free(&patch->comments);
    if (patch->comment_count > COMMENTS_MAX) {
        buffer_printf(&patch->text, "# %" PRIu64 " more changes cannot be shown in a patch\n",
                      patch->comment_count - COMMENTS_MAX);
    }
    if (patch->git_files > 0) {
        buffer_printf(&patch->text, "# .git: %" PRIu64 " inner file%s changed%s\n",
                      patch->git_files, patch->git_files == 1 ? "" : "s",
                      patch->has_git_settings ? ", with settings or hooks among them" : "");
    }
}
