#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/file.h"
#include "host/core/tools/launch.h"

#include <inttypes.h>
#include <stdlib.h>

/* The helper holds the whole file in memory. */
enum { EDIT_BYTES_MAX = 256 * 1024 * 1024 };

static const struct parameter old_parameter = {
    .name = "old_string",
    .description = "The exact text to replace, with enough around it to occur only once.",
    .type = PARAMETER_DATA,
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = CONTENT_BYTES_MAX,
};

static const struct parameter new_parameter = {
    .name = "new_string",
    .description = "What takes its place; empty to delete it.",
    .type = PARAMETER_DATA,
    .presence = PRESENCE_REQUIRED,
    .maximum = CONTENT_BYTES_MAX,
};

/* Returns "line 3" or "lines 3, 8", which the caller frees, and adds the numbers to `lines`. */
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

static struct result describe_miss(const char *path, const struct file_answer *answer)
{
    const bool ambiguous = answer->status == FILE_AMBIGUOUS;
    json_t *const lines = json_array();
    char *const where = name_lines(&answer->matches, lines);
    struct result result =
        ambiguous
            ? result_error("ambiguous_match",
                           "old_string has %" PRIu64 " matches in %s, on %s; add text from "
                           "around the one that you mean",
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

static struct result describe(const struct work *work, const struct file_answer *answer,
                              struct bytes content, size_t amount)
{
    (void)content;
    (void)amount;
    const char *const path = work->arguments.items[0];
    if (answer->status == FILE_NO_MATCH || answer->status == FILE_AMBIGUOUS) {
        return describe_miss(path, answer);
    }
    if (answer->status == FILE_ENCODING) {
        return describe_encoding(path, answer->encoding);
    }
    if (answer->status != FILE_OK) {
        return file_failure(work, answer);
    }
    struct result result = result_make("ok");
    const char *const revision = file_set_revision(&result, answer->revision);
    result_say(&result, "ok: edited %s at line %" PRIu32 ", revision %s", path,
               answer->matches.lines[0], revision);
    file_note_inode(&result, answer);
    return result;
}

static void handle(struct call *call)
{
    const struct bytes old = call_data(call, &old_parameter);
    const struct bytes new = call_data(call, &new_parameter);
    struct work *const work = file_create(call, FILE_EDIT, 0);
    buffer_append(&work->input, old.data, old.length);
    buffer_append(&work->input, new.data, new.length);
    work->options.file.input_length = work->input.length;
    work->options.file.old_length = old.length;
    work->options.file.limits[LIMIT_EDIT] = EDIT_BYTES_MAX;
    file_run(call, work, describe);
}

static const struct field fields[] = {
    {"revision", .type = FIELD_TEXT},
    {"matches", .type = FIELD_INTEGER},
    {"lines", .type = FIELD_INTEGER, .is_list = true},
    {0},
};

const struct tool tool_edit_file = {
    .name = "edit_file",
    .title = "Edit a file",
    .description = "Replaces the one occurrence of old_string in a file, and leaves every other "
                   "byte as it is. Write line ends as \\n; the file's own are kept.",
    .effect = TOOL_DESTROYS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &parameter_path,
            &old_parameter,
            &new_parameter,
            &parameter_expected_revision,
            NULL,
        },
    .fields = fields,
    .handle = handle,
};
