/* edit_file, and edit_files, which takes a list of its arguments. */
#include "host/layers/project/tools/project_tools.h"

#include "host/core/tools/launch.h"
#include "host/layers/project/tools/edit_result.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The helper holds the whole of each file in memory. */
    EDIT_BYTES_MAX = 256 * 1024 * 1024,
    /* The diff may pass its limit by one file's share, and a path can be long. */
    REMARK_BYTES_MAX = 64 * 1024,
    /* Each file is synced three times, and the helper must not be ended between two files. */
    WRITE_MS = 500,
};

static const struct parameter old_parameter = {
    .name = "old_string",
    .description = "Exact text that occurs once, unless replace_all.",
    .type = PARAMETER_DATA,
    .presence = PRESENCE_REQUIRED,
    .minimum = 1,
    .maximum = CONTENT_BYTES_MAX,
};

static const struct parameter new_parameter = {
    .name = "new_string",
    .cure = "give the new text, or an empty string to delete the old",
    .type = PARAMETER_DATA,
    .presence = PRESENCE_REQUIRED,
    .maximum = CONTENT_BYTES_MAX,
};

static const struct parameter all_parameter = {.name = "replace_all", .type = PARAMETER_BOOLEAN};

static const struct parameter edits_parameter = {
    .name = "edits",
    .type = PARAMETER_OBJECTS,
    .presence = PRESENCE_REQUIRED,
    .maximum = EDITS_MAX,
    .members =
        (const struct parameter *const[]){&parameter_path, &old_parameter, &new_parameter,
                                          &all_parameter, &parameter_expected_revision, NULL},
};

static struct work *create(const struct call *first, size_t count)
{
    struct work *const work =
        file_create(first, FILE_EDIT, count * sizeof(struct edit_outcome) + REMARK_BYTES_MAX);
    /* Each edit carries its own revision. */
    work->options.file.check_revision = false;
    work->options.file.limits[LIMIT_EDIT] = EDIT_BYTES_MAX;
    return work;
}

/* Adds the edit that a call's arguments describe. Returns its path, which the caller frees. */
static char *add_edit(struct work *work, const struct call *call)
{
    const struct bytes old = call_data(call, &old_parameter);
    const struct bytes new = call_data(call, &new_parameter);
    struct edit_request request = {.old_length = (uint32_t)old.length,
                                   .new_length = (uint32_t) new.length,
                                   .replace_all = call_boolean(call, &all_parameter),
                                   .check_revision = call_has(call, &parameter_expected_revision),
                                   .expected_revision = file_expected_revision(call)};
    char *const given = file_path(call, FILE_EDIT);
    char *const path = memory_copy_text(
        workspace_locked() != NULL ? workspace_relative(workspace_locked(), given) : given);
    buffer_append(&work->input, &request, sizeof request);
    buffer_append(&work->input, path, strlen(path) + 1);
    buffer_append(&work->input, old.data, old.length);
    buffer_append(&work->input, new.data, new.length);
    work->options.file.input_length = work->input.length;
    work->options.file.edit_count++;
    free(given);
    return path;
}

static void handle_one(struct call *call)
{
    struct work *const work = create(call, 1);
    free(add_edit(work, call));
    file_run(call, work, edit_result_of_one);
}

static void handle_many(struct call *call)
{
    const size_t count = call_count(call, &edits_parameter);
    const struct call first = call_item(call, &edits_parameter, 0);
    struct work *const work = create(&first, count);
    for (size_t index = 0; index < count; index++) {
        const struct call item = call_item(call, &edits_parameter, index);
        strings_take(&work->edited_paths, add_edit(work, &item));
    }
    work->options.timeout_ms += count > 1 ? EDIT_PLANNING_MS + count * WRITE_MS : 0;
    file_run(call, work, edit_result_of_many);
}

static const struct field fields_of_one[] = {
    {"revision", .type = FIELD_TEXT},
    {"diff", .type = FIELD_TEXT},
    {"matches", .type = FIELD_INTEGER},
    {"lines", .type = FIELD_INTEGER, .is_list = true},
    {0},
};

static const struct field fields_of_many[] = {
    {"diff", .type = FIELD_TEXT},
    {"files", .type = FIELD_OBJECT, .is_list = true},
    {"edit", .type = FIELD_INTEGER},
    {0},
};

const struct tool tool_edit_file = {
    .name = "edit_file",
    .title = "Edit a file",
    .description = "Replaces old_string in a file with new_string, and returns a diff. Write line "
                   "ends as \\n; the file's own are kept.",
    .effect = TOOL_DESTROYS,
    .parameters =
        (const struct parameter *const[]){
            &parameter_workspace_token,
            &parameter_path,
            &old_parameter,
            &new_parameter,
            &all_parameter,
            &parameter_expected_revision,
            NULL,
        },
    .fields = fields_of_one,
    .handle = handle_one,
};

const struct tool tool_edit_files = {
    .name = "edit_files",
    .title = "Edit many files",
    .description = "Makes many edits as edit_file does, in order and in any files. If one cannot "
                   "be made, none is.",
    .effect = TOOL_DESTROYS,
    .parameters =
        (const struct parameter *const[]){&parameter_workspace_token, &edits_parameter, NULL},
    .fields = fields_of_many,
    .handle = handle_many,
};
