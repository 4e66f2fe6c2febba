#include "host/layers/project/tools/project_tools.h"

#include "host/base/json/value.h"
#include "host/core/tools/file.h"
#include "host/core/tools/launch.h"

#include <inttypes.h>

enum encoding { ENCODING_UTF8, ENCODING_BASE64 };

static const struct parameter content_parameter = {
    .name = "content",
    .description = "All that the file is to hold.",
    .type = PARAMETER_DATA,
    .presence = PRESENCE_REQUIRED,
    .maximum = CONTENT_BYTES_MAX,
};

static const struct parameter encoding_parameter = {
    .name = "encoding",
    .description = "base64 is for bytes that are not text.",
    .type = PARAMETER_CHOICE,
    .choices = (const char *const[]){[ENCODING_UTF8] = "utf8", [ENCODING_BASE64] = "base64", NULL},
};

static struct result describe(const struct work *work, const struct file_answer *answer,
                              struct bytes content, size_t amount)
{
    (void)content;
    (void)amount;
    if (answer->status != FILE_OK) {
        return file_failure(work, answer);
    }
    struct result result = result_make("ok");
    const char *const revision = file_set_revision(&result, answer->revision);
    result_say(&result, "ok: wrote %" PRIu64 " bytes to %s, revision %s", answer->file_size,
               work->arguments.items[0], revision);
    result_set(&result, "replaced", json_boolean(answer->replaced));
    if (answer->replaced) {
        result_say(&result, "This replaced a file of %" PRIu64 " bytes.", answer->old_size);
    }
    if (answer->dropped_bom) {
        result_note(&result,
                    "The old file had a %s BOM, which this write dropped; edit_file keeps one.",
                    encodings[answer->encoding].name);
    }
    if (answer->dropped_crlf) {
        result_note(&result, "The old file had CRLF line ends, which this write dropped for LF; "
                             "edit_file keeps them.");
    }
    file_note_inode(&result, answer);
    return result;
}

static void handle(struct call *call)
{
    const struct bytes content = call_data(call, &content_parameter);
    struct work *const work = file_create(call, FILE_WRITE, 0);
    if (call_choice(call, &encoding_parameter) == ENCODING_UTF8) {
        buffer_append(&work->input, content.data, content.length);
    } else if (!value_decode_base64(content, &work->input)) {
        work_release(work);
        call_finish(call, result_error("invalid_arguments",
                                       "content is not base64; encode it with A-Z, a-z, 0-9, + "
                                       "and /, padded with =, or leave out encoding"));
        return;
    }
    work->options.file.input_length = work->input.length;
    file_run(call, work, describe);
}

static const struct field fields[] = {
    {"revision", .type = FIELD_TEXT},
    {"replaced", .type = FIELD_BOOLEAN},
    {0},
};

const struct tool tool_write_file = {
    .name = "write_file",
    .title = "Write a file",
    .description = "Makes a file, with any missing folders, or replaces all of its content in one "
                   "step. To change part of a file, use edit_file.",
    .effect = TOOL_DESTROYS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &parameter_path,
            &content_parameter,
            &encoding_parameter,
            &parameter_expected_revision,
            NULL,
        },
    .fields = fields,
    .handle = handle,
};
