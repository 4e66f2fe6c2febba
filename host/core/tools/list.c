/* The table of tools, and how a client sees it. */
#include "host/core/tools/core_tools.h"

#include "host/base/json/value.h"
#include "host/core/work/workspace.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { TOOLS_MAX = 24 };

/* Claude Code cuts a long result unless the tool's _meta raises its cap. Sonbal bounds results
 * itself, and exceeds result_budget only on request, so every tool asks for the highest cap. */
enum { CLIENT_RESULT_CHARACTERS = 500000 };

static const struct tool *tools[TOOLS_MAX + 1] = {
    &tool_ping,         &tool_rotate_workspace_token, &tool_run_process, &tool_start_process,
    &tool_poll_process, &tool_cancel_process,         &tool_read_file,
};

static size_t count_parameters(const struct parameter *const *parameters)
{
    size_t count = 0;
    while (parameters != NULL && parameters[count] != NULL) {
        count++;
    }
    return count;
}

/* What it returns lasts as long as the process. */
static const struct tool *extend(const struct tool *base, const struct tool *extension)
{
    const size_t count = count_parameters(base->parameters);
    const size_t added = count_parameters(extension->parameters);
    const size_t size = sizeof(const struct parameter *);
    const struct parameter **const parameters = memory_zeroed((count + added + 1) * size);
    for (size_t index = 0; index < count + added; index++) {
        const struct parameter *const parameter =
            index < count ? base->parameters[index] : extension->parameters[index - count];
        const struct parameter **place = parameters;
        while (*place != NULL && strcmp((*place)->name, parameter->name) != 0) {
            place++;
        }
        *place = parameter;
    }
    struct tool *const tool = memory_allocate(sizeof *tool);
    *tool = *base;
    tool->parameters = parameters;
    tool->locked_description =
        extension->description != NULL ? extension->description : base->locked_description;
    tool->fields = extension->fields != NULL ? extension->fields : base->fields;
    tool->handle = extension->handle != NULL ? extension->handle : base->handle;
    return tool;
}

void tools_add(const struct tool *const *list)
{
    for (; *list != NULL; list++) {
        size_t index = 0;
        while (tools[index] != NULL && strcmp(tools[index]->name, (*list)->name) != 0) {
            index++;
        }
        assert(index < TOOLS_MAX);
        tools[index] = tools[index] != NULL ? extend(tools[index], *list) : *list;
    }
}

const struct tool *tools_find(const char *name)
{
    const struct tool *const *tool = tools;
    while (*tool != NULL && strcmp((*tool)->name, name) != 0) {
        tool++;
    }
    return *tool;
}

bool parameter_is_required(const struct parameter *parameter)
{
    return parameter->presence == PRESENCE_REQUIRED ||
           (parameter->presence == PRESENCE_REQUIRED_UNLESS_LOCKED && workspace_locked() == NULL);
}

static const char *choose_description(const char *usual, const char *locked)
{
    return locked != NULL && workspace_locked() != NULL ? locked : usual;
}

static const char *parameter_description(const struct parameter *parameter)
{
    return choose_description(parameter->description, parameter->locked_description);
}

static json_t *integer_schema(const struct parameter *parameter)
{
    json_t *const schema =
        json_pack("{s:s,s:I}", "type", "integer", "minimum", (json_int_t)parameter->minimum);
    if (parameter->maximum < INTEGER_MAX) {
        json_object_set_new(schema, "maximum", json_integer(parameter->maximum));
    }
    /* In a locked workspace, an absent size gives a brief result, and so has no one default. */
    if (parameter->fallback >= parameter->minimum &&
        !(parameter->sets_size && workspace_locked() != NULL)) {
        json_object_set_new(schema, "default", json_integer(parameter->fallback));
    }
    return schema;
}

static json_t *list_choices(const char *const *choices)
{
    json_t *const list = json_array();
    for (; *choices != NULL; choices++) {
        json_array_append_new(list, json_string(*choices));
    }
    return list;
}

static json_t *object_schema(const struct parameter *const *parameters);

/* The recursion is only as deep as a tool's own tables. */
// NOLINTNEXTLINE(misc-no-recursion)
static json_t *type_schema(const struct parameter *parameter)
{
    switch (parameter->type) {
    case PARAMETER_INTEGER:
        return integer_schema(parameter);
    case PARAMETER_CHOICE:
        return json_pack("{s:s,s:o,s:s}", "type", "string", "enum",
                         list_choices(parameter->choices), "default", parameter->choices[0]);
    case PARAMETER_ARGV:
        return json_pack("{s:s,s:{s:s},s:i,s:i}", "type", "array", "items", "type", "string",
                         "minItems", 1, "maxItems", ARGV_COUNT_MAX);
    case PARAMETER_BOOLEAN:
        return json_pack("{s:s}", "type", "boolean");
    case PARAMETER_OBJECTS:
        return json_pack("{s:s,s:o}", "type", "array", "items", object_schema(parameter->members));
    case PARAMETER_TEXT:
    case PARAMETER_DATA:
        break;
    }
    return json_pack("{s:s}", "type", "string");
}

// NOLINTNEXTLINE(misc-no-recursion)
static json_t *object_schema(const struct parameter *const *parameters)
{
    json_t *const properties = json_object();
    json_t *const required = json_array();
    for (const struct parameter *const *each = parameters; *each != NULL; each++) {
        json_t *const schema = type_schema(*each);
        if (parameter_description(*each) != NULL && parameter_description(*each)[0] != '\0') {
            json_object_set_new(schema, "description", json_string(parameter_description(*each)));
        }
        json_object_set_new(properties, (*each)->name, schema);
        if (parameter_is_required(*each)) {
            json_array_append_new(required, json_string((*each)->name));
        }
    }
    return json_pack("{s:s,s:o,s:o,s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

/* A locked workspace has many more tools, so to keep its list short, the members of objects are
 * left out. The recursion is only as deep as a tool's own tables. */
// NOLINTNEXTLINE(misc-no-recursion)
static json_t *field_schemas(const struct field *field)
{
    static const char *const types[] = {[FIELD_TEXT] = "string",
                                        [FIELD_INTEGER] = "integer",
                                        [FIELD_BOOLEAN] = "boolean",
                                        [FIELD_OBJECT] = "object"};
    json_t *const schemas = json_object();
    for (; field != NULL; field = field->name != NULL ? field + 1 : field->members) {
        if (field->name == NULL) {
            continue;
        }
        json_t *const one = field->type == FIELD_ANY ? NULL
                            : field->choices != NULL
                                ? json_pack("{s:o}", "enum", list_choices(field->choices))
                                : json_pack("{s:s,s:o*}", "type", types[field->type], "properties",
                                            field->members != NULL && workspace_locked() == NULL
                                                ? field_schemas(field->members)
                                                : NULL);
        json_object_set_new(schemas, field->name,
                            field->is_list ? json_pack("{s:s,s:o*}", "type", "array", "items", one)
                                           : one);
    }
    return schemas;
}

static json_t *output_schema(const struct tool *tool)
{
    const struct field fields[] = {
        {"status", .type = FIELD_TEXT},
        {"message", .type = FIELD_TEXT},
        {"notes", .type = FIELD_ANY, .is_list = true},
        {.members = tool->fields},
    };
    /* A locked workspace's long list does not repeat for each tool what all of them can have. */
    const struct field brief[] = {fields[0], {.members = tool->fields}};
    return json_pack("{s:s,s:[s],s:o}", "type", "object", "required", "status", "properties",
                     field_schemas(workspace_locked() != NULL ? brief : fields));
}

static json_t *describe(const struct tool *tool)
{
    return json_pack(
        "{s:s,s:s,s:s,s:o,s:o*,s:{s:b,s:b,s:b},s:{s:i}}", "name", tool->name, "title", tool->title,
        "description", choose_description(tool->description, tool->locked_description),
        "inputSchema", object_schema(tool->parameters), "outputSchema",
        tool->has_no_fields ? NULL : output_schema(tool), "annotations", "readOnlyHint",
        tool->effect == TOOL_READS, "destructiveHint", tool->effect >= TOOL_DESTROYS,
        "openWorldHint", tool->effect == TOOL_RUNS_ANYTHING, "_meta",
        "anthropic/maxResultSizeChars", CLIENT_RESULT_CHARACTERS);
}

struct bytes tools_list(void)
{
    static struct buffer text;
    if (text.length == 0) {
        /* One at a time, each reuses the memory of the last, which a start would have to fault in.
         */
        for (const struct tool *const *tool = tools; *tool != NULL; tool++) {
            json_t *const description = describe(*tool);
            buffer_append_text(&text, tool == tools ? "[" : ",");
            value_append(&text, description);
            json_decref(description);
        }
        buffer_append_text(&text, "]");
    }
    return buffer_bytes(&text);
}
