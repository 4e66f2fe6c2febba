#include "host/layers/project/tools/edit_result.h"

#include "host/base/json/value.h"
#include "runtime/files/helper.h"

#include <inttypes.h>
#include <stdlib.h>

/* Returns "line 3" or "lines 3, 8", which the caller frees, and adds the numbers to `lines` unless
 * it is NULL. */
static char *name_lines(const struct matches *matches, json_t *lines)
{
    struct buffer text = {0};
    for (size_t index = 0; index < matches->count && index < MATCH_LINES_MAX; index++) {
        buffer_printf(&text, "%s%" PRIu32,
                      index > 0            ? ", "
                      : matches->count > 1 ? "lines "
                                           : "line ",
                      matches->lines[index]);
        json_array_append_new(lines, json_integer(matches->lines[index]));
    }
    buffer_printf(&text, "%s", matches->count > MATCH_LINES_MAX ? " and more" : "");
    return text.data;
}

static struct result describe_miss(const char *path, const struct file_answer *answer,
                                   const char *nearest)
{
    const bool ambiguous = answer->status == FILE_AMBIGUOUS;
    json_t *const lines = json_array();
    char *const where = name_lines(&answer->matches, lines);
    struct result result =
        ambiguous
            ? result_error("ambiguous_match",
                           "old_string has %" PRIu64 " matches in %s, on %s; add text from "
                           "around the one that you mean, or set replace_all",
                           answer->matches.count, path, where)
            : result_error("no_match",
                           "old_string has 0 matches in %s%s%s; read the file, and copy the "
                           "text exactly, with its indentation",
                           path, where[0] != '\0' ? ", though its first line is on " : "", where);
    if (answer->space_differs) {
        result_note(&result, "The text is there with other white space: look for tabs, spaces at "
                             "the ends of lines, and lines that end in a lone CR.");
    } else if (answer->not_utf8) {
        result_note(&result,
                    "The file is not UTF-8 text, and has no BOM to declare its encoding, "
                    "so old_string may be stored as other bytes. Match only ASCII text, or "
                    "convert the file with iconv first.");
    }
    if (nearest[0] != '\0') {
        result_set(&result, "nearest",
                   json_pack("{s:I,s:o}", "line", (json_int_t)answer->line, "text",
                             value_of_text(nearest)));
        result_say(&result, "--- the nearest text, from line %" PRIu64 " ---\n%s", answer->line,
                   nearest);
    }
    if (!ambiguous) {
        json_array_clear(lines);
    }
    result_set_number(&result, "matches", ambiguous ? answer->matches.count : 0);
    result_set(&result, "lines", lines);
    free(where);
    return result;
}

static struct result describe_encoding(const char *path, enum file_encoding encoding)
{
    if (encoding != ENCODING_UNDECLARED) {
        return result_error("encoding_mismatch",
                            "%s has a BOM for the encoding %s, but is not valid in it, and nothing "
                            "was changed; repair it with a command, or replace it with write_file",
                            path, encodings[encoding].name);
    }
    return result_error("encoding_mismatch",
                        "%s is not UTF-8 text and has no BOM to declare its encoding, so this edit "
                        "would mix two encodings, and nothing was changed; convert the file with "
                        "iconv first, or write its exact bytes with write_file and base64",
                        path);
}

/* The diff or the nearest text, which follows the outcomes and ends with a NUL. */
static const char *remark_of(const struct work *work, struct bytes content)
{
    return content.data +
           size_min(content.length, work->options.file.edit_count * sizeof(struct edit_outcome));
}

static struct result describe_failure(const struct work *work, const struct file_answer *answer,
                                      struct bytes content)
{
    const char *const path = work->arguments.items[0];
    if (answer->status == FILE_NO_MATCH || answer->status == FILE_AMBIGUOUS) {
        return describe_miss(path, answer, remark_of(work, content));
    }
    return answer->status == FILE_ENCODING ? describe_encoding(path, answer->encoding)
                                           : file_failure(work, answer);
}

static void show_diff(struct result *result, const char *diff)
{
    result_set_text(result, "diff", diff);
    result_show(result, bytes_of_text(diff));
    if (diff[0] == '\0') {
        result_note(result, "The new text is the same as the old.");
    }
}

struct result edit_result_of_one(const struct work *work, const struct file_answer *answer,
                                 struct bytes content, size_t amount)
{
    (void)amount;
    if (answer->status != FILE_OK) {
        return describe_failure(work, answer, content);
    }
    struct result result = result_make("ok");
    const char *const revision = file_set_revision(&result, answer->revision);
    char *const where = name_lines(&answer->matches, NULL);
    result_set_number(&result, "matches", answer->matches.count);
    result_say(&result, "ok: edited %s at %s, revision %s", work->arguments.items[0], where,
               revision);
    file_note_inode(&result, answer);
    show_diff(&result, remark_of(work, content));
    free(where);
    return result;
}

/* Lists up to `most` of the files that were left changed, and returns how many there are. */
static size_t list_files(const struct work *work, struct bytes content, size_t most,
                         struct result *result)
{
    json_t *const files = json_array();
    struct edit_outcome outcome;
    size_t count = 0;
    unsigned noted = 0;
    for (size_t index = 0;
         index < work->edited_paths.count && file_outcome_next(&content, &outcome); index++) {
        const char *const path = work->edited_paths.items[index];
        if (!outcome.is_written || count++ >= most) {
            continue;
        }
        struct result file = {.fields = json_pack("{s:o}", "path", value_of_text(path))};
        const char *const revision = file_set_revision(&file, outcome.revision);
        result_set_number(&file, "matches", outcome.replacements);
        result_say(result, "edited %s in %" PRIu64 " place(s), revision %s", path,
                   outcome.replacements, revision);
        json_array_append_new(files, file.fields);
        const unsigned kind = 1U << (outcome.inode % 32);
        if (outcome.inode != INODE_KEPT && (noted & kind) == 0) {
            noted |= kind;
            result_note(result, "%s got a new inode, as later files may have.", path);
            file_note_inode(result, &(struct file_answer){.inode = outcome.inode});
        }
    }
    result_set(result, "files", files);
    if (count > most) {
        result_note(result, "%zu more files were edited than are listed.", count - most);
    }
    return count;
}

struct result edit_result_of_many(const struct work *work, const struct file_answer *answer,
                                  struct bytes content, size_t amount)
{
    const size_t most = amount / sizeof(struct edit_outcome);
    if (answer->status == FILE_OK) {
        struct result result = result_make("ok");
        result_say(&result, "ok: made %zu edit(s)", work->edited_paths.count);
        list_files(work, content, most, &result);
        show_diff(&result, remark_of(work, content));
        return result;
    }
    /* A failure is worded as if the edit that caused it had been made alone. */
    const size_t index = size_min(answer->edit, work->edited_paths.count - 1);
    struct work alone = *work;
    alone.arguments = (struct strings){work->edited_paths.items + index, 1};
    struct result result = describe_failure(&alone, answer, content);
    result_set_number(&result, "edit", index);
    if (list_files(work, content, most, &result) > 0) {
        result_note(&result,
                    "Edit %zu failed, and the earlier files that are listed could not be put back, "
                    "so they keep their edits. The others are unchanged.",
                    index);
    } else {
        json_object_del(result.fields, "files");
        result_note(&result, "That is edit %zu, counted from 0. No edit was made.", index);
    }
    return result;
}
