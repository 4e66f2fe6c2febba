#include "helpers/history/client_diff.h"

#include "helpers/history/coverage.h"
#include "helpers/history/git.h"
#include "helpers/history/patch.h"
#include "helpers/history/removed_lines.h"
#include "helpers/history/store.h"
#include "helpers/history/summary.h"
#include "runtime/base/text.h"

static void append_without(struct buffer *text, struct bytes patch, const json_t *removed,
                           const json_t *elsewhere)
{
    bool is_in_hunk = false;
    while (patch.length > 0) {
        struct bytes line = removed_lines_take_line(&patch);
        const char sign = line.data[0];
        is_in_hunk = sign == '@' || (is_in_hunk && strchr(" +-\\", sign) != NULL);
        /* After its numbers, a hunk's header quotes part of an earlier line. */
        const char *const numbers_end = sign == '@' ? strstr(line.data, " @@") : NULL;
        if (numbers_end != NULL) {
            line.length = (size_t)(numbers_end - line.data) + strlen(" @@");
        }
        if (is_in_hunk && line.length > 1 &&
            (json_object_getn(removed, line.data + 1, line.length - 1) != NULL ||
             (line.length > ELSEWHERE_LINE_BYTES_MIN &&
              json_object_getn(elsewhere, line.data + 1, line.length - 1) != NULL))) {
            buffer_printf(text, "%c[withheld: the user has since removed this line]", sign);
        } else if (is_in_hunk || !text_starts_with(line.data, "index ")) {
            text_append_escaped(text, line, TEXT_ESCAPE_BINARY);
        } else {
            continue;
        }
        buffer_append_text(text, "\n");
    }
}

static void add_change(struct buffer *text, struct patch *patch, const struct change *change,
                       int64_t step, const json_t *elsewhere)
{
    const struct state *const before = &change->before;
    const struct state *const after = &change->after;
    const bool has_content = !git_is_inner(change->path) && !change_is_left_out(change) &&
                             !hash_equal(&before->hash, &after->hash);
    const uint64_t size = before->size > after->size ? before->size : after->size;
    if (has_content && !coverage_lets_client_read(change->path, size)) {
        patch_comment(patch, change->path, "the project's rules keep its contents from the tools");
        return;
    }
    json_t *const removed = has_content ? removed_lines_of_file(change->path, step) : json_object();
    if (removed == NULL) {
        patch_comment(patch, change->path, "it is too large to show, or was not kept");
        return;
    }
    patch_add(patch, change, summary_change_is_implied(change, step, step));
    append_without(text, buffer_bytes(&patch->text), removed, elsewhere);
    buffer_cut(&patch->text, 0);
    json_decref(removed);
}

bool client_diff_append(struct buffer *text, const struct selection *selection, size_t limit)
{
    struct patch patch = {0};
    const int64_t step = selection->first.number;
    json_t *const elsewhere = removed_lines_elsewhere(step);
    for (sqlite3_stmt *const rows = steps_changes(step);
         text->length <= limit && store_next(rows);) {
        const struct change change = store_change(rows);
        if (selection_has_path(&selection->paths, change.path) &&
            !coverage_is_hidden(change.path) && change.before.omission != OMISSION_HIDDEN &&
            change.after.omission != OMISSION_HIDDEN) {
            add_change(text, &patch, &change, step, elsewhere);
        }
    }
    json_decref(elsewhere);
    patch_finish(&patch);
    buffer_append_text(text, buffer_text(&patch.text));
    buffer_free(&patch.text);
    const bool is_whole = text->length <= limit;
    if (!is_whole) {
        buffer_cut(text, text_cut_before(buffer_bytes(text), limit));
    }
    return is_whole;
}
