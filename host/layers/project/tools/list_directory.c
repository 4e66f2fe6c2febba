#include "host/layers/project/tools/project_tools.h"

#include "host/base/json/value.h"
#include "host/core/tools/file.h"
#include "host/core/tools/launch.h"
#include "runtime/base/name.h"
#include "runtime/base/text.h"
#include "runtime/files/ahead.h"
#include "runtime/files/helper.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A cursor is this and then the page's last name in hexadecimal, so it outlives any change. */
static const char cursor_prefix[] = "after_";

static const struct parameter folder_parameter = {
    .name = "path",
    .description = "A folder, relative to the workspace's root; the root by default.",
    .maximum = PATH_BYTES_MAX,
};

static const struct parameter cursor_parameter = {
    .name = "cursor",
    .description = "The last page's next_cursor.",
    .maximum = PATH_BYTES_MAX,
};

static const char *type_name(uint32_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "directory"
           : S_ISLNK(mode) ? "symlink"
                           : "other";
}

static void add_entry(struct result *result, json_t *entries, const struct file_entry *entry,
                      struct bytes name)
{
    const uint64_t size = S_ISREG(entry->mode) ? entry->size : 0;
    struct buffer text = {0};
    name_escape(&text, name, entry->forced_escapes, TEXT_ESCAPE_BINARY);
    json_t *const item = json_pack("{s:s,s:s,s:I}", "name", buffer_text(&text), "type",
                                   type_name(entry->mode), "size", (json_int_t)size);
    if (text.length != name.length) {
        json_object_set_new(item, "name_bytes", value_of_bytes(name));
    }
    json_array_append_new(entries, item);
    text.length = 0;
    name_escape(&text, name, entry->forced_escapes, TEXT_ESCAPE_CONTROLS);
    if (S_ISREG(entry->mode)) {
        result_say(result, "%s\t%" PRIu64, buffer_text(&text), size);
    } else if (S_ISDIR(entry->mode)) {
        result_say(result, "%s/", buffer_text(&text));
    } else {
        result_say(result, "%s\t%s", buffer_text(&text), type_name(entry->mode));
    }
    buffer_free(&text);
}

static void set_cursor(struct result *result, struct bytes name)
{
    struct buffer cursor = {0};
    buffer_append_text(&cursor, cursor_prefix);
    for (size_t index = 0; index < name.length; index++) {
        buffer_printf(&cursor, "%02x", (unsigned char)name.data[index]);
    }
    result_set_text(result, "next_cursor", cursor.data);
    result_say(result, "--- more follows at cursor %s ---", cursor.data);
    buffer_free(&cursor);
}

static bool read_cursor(const char *cursor, struct buffer *name)
{
    if (!text_starts_with(cursor, cursor_prefix)) {
        return false;
    }
    for (cursor += strlen(cursor_prefix); strspn(cursor, "0123456789abcdef") >= 2; cursor += 2) {
        const char digits[] = {cursor[0], cursor[1], '\0'};
        const char byte = (char)strtoul(digits, NULL, 16);
        buffer_append(name, &byte, 1);
    }
    return cursor[0] == '\0' && name->length > 0 && strlen(name->data) == name->length;
}

static struct result describe(const struct work *work, const struct file_answer *answer,
                              struct bytes content, size_t amount)
{
    const char *const path = work->arguments.items[0];
    if (answer->status != FILE_OK) {
        return answer->error == ENOTDIR
                   ? result_error("not_directory", "%s is not a folder; use read_file", path)
                   : file_failure(work, answer);
    }
    struct result result = result_make("ok");
    json_t *const entries = json_array();
    struct file_entry entry;
    struct bytes name = {0};
    result_say(&result, "ok: %s%s", path,
               content.length > 0 ? ", with each file's size in bytes" : " has no more entries");
    const size_t whole = content.length;
    while (whole - content.length < amount && file_entry_next(&content, &entry, &name)) {
        add_entry(&result, entries, &entry, name);
    }
    result_set(&result, "entries", entries);
    if (!answer->at_end || content.length > 0) {
        set_cursor(&result, name);
    }
    return result;
}

static void handle(struct call *call)
{
    const char *const cursor = call_text(call, &cursor_parameter);
    struct work *const work = file_create(call, FILE_LIST, LIST_BYTES_MAX + LIST_AHEAD_BYTES_MAX);
    if (cursor != NULL && cursor[0] != '\0' && !read_cursor(cursor, &work->input)) {
        work_release(work);
        call_finish(call,
                    result_error("invalid_cursor", "this cursor is not one that "
                                                   "list_directory gave; copy next_cursor "
                                                   "exactly, or leave it out to start again"));
        return;
    }
    ahead_offer(work->arguments.items[0], &work->options.file, &work->input);
    work->options.file.maximum_bytes = call_budget(call);
    work->options.file.input_length = work->input.length;
    file_run(call, work, describe);
}

static const char *const entry_types[] = {"file", "directory", "symlink", "other", NULL};

static const struct field entry_fields[] = {
    {"name", .type = FIELD_TEXT},
    {"type", .type = FIELD_TEXT, .choices = entry_types},
    {"size", .type = FIELD_INTEGER},
    {"name_bytes", .type = FIELD_OBJECT},
    {0},
};

static const struct field fields[] = {
    {"entries", .type = FIELD_OBJECT, .is_list = true, .members = entry_fields},
    {"next_cursor", .type = FIELD_TEXT},
    {0},
};

const struct tool tool_list_directory = {
    .name = "list_directory",
    .title = "List a folder",
    .description = "Lists a folder's entries, sorted by name, up to 1,000 at a time. While there "
                   "is a next_cursor, pass it as cursor to go on.",
    .effect = TOOL_READS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &folder_parameter,
            &cursor_parameter,
            NULL,
        },
    .fields = fields,
    .handle = handle,
};
