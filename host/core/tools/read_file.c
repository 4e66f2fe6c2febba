#include "host/core/tools/core_tools.h"

#include "host/base/json/value.h"
#include "host/base/text/image.h"
#include "host/core/tools/file.h"
#include "host/core/tools/launch.h"
#include "runtime/files/helper.h"

#include <inttypes.h>
#include <string.h>

/* How much of an image is returned, where view_image exists and the call names no size. */
enum { IMAGE_START_BYTES = 1024 };

static const struct parameter offset_parameter = {
    .name = "offset",
    .description = "The first byte to read, such as the last next_offset.",
    .type = PARAMETER_INTEGER,
    .maximum = INTEGER_MAX,
};

static const struct parameter start_line_parameter = {
    .name = "start_line",
    .description = "The first line to read, from 1, instead of offset.",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = INTEGER_MAX,
};

static const struct parameter line_count_parameter = {
    .name = "line_count",
    .description = "The most lines to read from start_line.",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = INTEGER_MAX,
};

static const struct parameter maximum_parameter = {
    .name = "maximum_bytes",
    .description = "The most to return.",
    .type = PARAMETER_INTEGER,
    .minimum = 1,
    .maximum = 262144,
    .fallback = 16384,
    .sets_size = true,
};

static struct result out_of_range(const struct work *work, const struct file_answer *answer)
{
    const bool by_line = work->options.file.start_line > 0;
    struct result result =
        result_error("offset_out_of_range", "%s has only %" PRIu64 " %s; start earlier",
                     work->arguments.items[0], by_line ? answer->line : answer->file_size,
                     by_line ? "lines" : "bytes");
    result_set_number(&result, "file_size", answer->file_size);
    return result;
}

/* Adds the exact bytes, and for UTF-16 and UTF-32 their decoded form too. */
static void show_content(struct result *result, const struct file_answer *answer,
                         struct bytes content)
{
    json_t *const value = value_of_bytes(content);
    struct buffer text = {0};
    if (encoding_is_wide(answer->encoding) &&
        encoding_show(answer->encoding, content, answer->offset, &text)) {
        const char *const name = encodings[answer->encoding].name;
        content = buffer_bytes(&text);
        json_object_set_new(value, "text", json_stringn(content.data, content.length));
        result_set_text(result, "file_encoding", name);
        result_say(result, "--- decoded from %s; offsets count the file's bytes ---", name);
    }
    result_set(result, "content", value);
    result_show(result, content);
    buffer_free(&text);
}

static void point_to_view_image(const char *image_type, const struct file_answer *answer,
                                struct bytes content, struct result *result)
{
    const json_t *const value = json_object_get(result->fields, "content");
    if (image_type != NULL) {
        result_note(result, "This is an image (%s); look at it with view_image.", image_type);
    } else if (!encoding_is_wide(answer->encoding) &&
               (memchr(content.data, '\0', content.length) != NULL ||
                (value_member_is(value, "encoding", "base64") &&
                 json_object_get(value, "text") == NULL))) {
        result_note(result, "This is a binary file. view_image shows PNG, JPEG, GIF and WebP; "
                            "inspect any other kind with a command.");
    }
}

static struct result describe(const struct work *work, const struct file_answer *whole,
                              struct bytes content, size_t amount)
{
    if (whole->status != FILE_OK) {
        return whole->status == FILE_OUT_OF_RANGE ? out_of_range(work, whole)
                                                  : file_failure(work, whole);
    }
    struct file_answer page = *whole;
    const struct file_answer *const answer = &page;
    const bool has_view_image = tools_find("view_image") != NULL;
    const char *const image_type =
        has_view_image && whole->offset == 0 ? image_media_type(content) : NULL;
    if (image_type != NULL &&
        work->options.file.maximum_bytes == (uint64_t)maximum_parameter.fallback) {
        amount = size_min(amount, IMAGE_START_BYTES);
    }
    if (amount < content.length) {
        const size_t length = file_cut_page(&work->options.file, content, amount, &page);
        page.at_end = page.at_end && length == content.length;
        content.length = length;
    }
    const uint64_t next = answer->offset + content.length;
    struct result result = result_make("ok");
    const char *const revision = file_set_revision(&result, answer->revision);
    result_set_number(&result, "file_size", answer->file_size);
    result_set_number(&result, "offset", answer->offset);
    result_set_number(&result, "next_offset", next);
    result_set(&result, "eof", json_boolean(answer->at_end));
    result_say(&result, "ok: %s, bytes %" PRIu64 " to %" PRIu64 " of %" PRIu64 ", revision %s",
               work->arguments.items[0], answer->offset, next, answer->file_size, revision);
    if (answer->at_end) {
        result_say(&result, "--- to the end of the file ---");
    } else if (answer->line > 0) {
        result_say(&result, "--- more follows at next_offset %" PRIu64 ", in line %" PRIu64 " ---",
                   next, answer->line);
    } else {
        result_say(&result, "--- more follows at next_offset %" PRIu64 " ---", next);
    }
    show_content(&result, answer, content);
    if (has_view_image) {
        point_to_view_image(image_type, answer, content, &result);
    }
    return result;
}

static void handle(struct call *call)
{
    const uint64_t offset = call_integer(call, &offset_parameter);
    const uint64_t start_line = call_integer(call, &start_line_parameter);
    const uint64_t line_count = call_integer(call, &line_count_parameter);
    const uint64_t maximum = call_integer(call, &maximum_parameter);
    if (offset > 0 && (start_line > 0 || line_count > 0)) {
        call_finish(call, result_error("invalid_arguments",
                                       "offset counts bytes, and start_line and line_count count "
                                       "lines; give only one kind"));
        return;
    }
    struct work *const work = file_create(call, FILE_READ, (size_t)maximum + ENCODING_BYTES_MAX);
    work->options.file.offset = offset;
    work->options.file.start_line = start_line == 0 && line_count > 0 ? 1 : start_line;
    work->options.file.line_count = line_count;
    work->options.file.maximum_bytes = maximum;
    file_run(call, work, describe);
}

static const struct field fields[] = {
    {"content", .type = FIELD_OBJECT, .members = fields_of_bytes},
    {"revision", .type = FIELD_TEXT},
    {"file_size", .type = FIELD_INTEGER},
    {"offset", .type = FIELD_INTEGER},
    {"next_offset", .type = FIELD_INTEGER},
    {"eof", .type = FIELD_BOOLEAN},
    {"file_encoding", .type = FIELD_TEXT},
    {0},
};

const struct tool tool_read_file = {
    .name = "read_file",
    .title = "Read a file",
    .description = "Reads part of a file in the workspace, by offset or by line. Until eof is "
                   "true, go on from next_offset, with the revision as expected_revision unless "
                   "the file is a growing log.",
    .effect = TOOL_READS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &parameter_path,
            &offset_parameter,
            &start_line_parameter,
            &line_count_parameter,
            &maximum_parameter,
            &parameter_expected_revision,
            NULL,
        },
    .fields = fields,
    .handle = handle,
};
