/* Checks a call's arguments against its tool's parameters, and reads them. */
#include "host/core/tools/tool.h"

#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/core/tools/unread.h"
#include "host/core/work/stale_token.h"
#include "net/scan.h"
#include "runtime/base/io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The time kept for delivering an answer is a tenth of what is left, within these bounds. */
enum { DELIVERY_MS_MIN = 200, DELIVERY_MS_MAX = 2000 };

/* Under `sonbal run`, the budget of a call that could ask for more and does not. */
enum { BRIEF_BUDGET = 15000 };

/* JSON text inside a string has escaped the limits on a message's shape, so it has its own. */
enum { EMBEDDED_DEPTH_MAX = 8, EMBEDDED_VALUES_MAX = 4 * ARGV_COUNT_MAX };

static const json_t *argument(const struct call *call, const struct parameter *parameter)
{
    const json_t *const value = json_object_get(call->arguments, parameter->name);
    return json_is_null(value) ? NULL : value;
}

/* Each of these returns NULL, or what is wrong with the value, which the caller frees. */

static char *check_text(const struct parameter *parameter, const json_t *value)
{
    const int64_t length = (int64_t)json_string_length(value);
    if (!json_is_string(value)) {
        return text_format("must be a string");
    }
    if (length < parameter->minimum) {
        return text_format("is empty; give it a value%s",
                           parameter_is_required(parameter) ? "" : ", or leave it out");
    }
    if (length > parameter->maximum) {
        return text_format("has %" PRId64 " bytes; the most is %" PRId64, length,
                           parameter->maximum);
    }
    return parameter->type == PARAMETER_TEXT && value_text(value) == NULL
               ? text_format("holds a NUL character; remove it")
               : NULL;
}

static char *check_integer(const struct parameter *parameter, const json_t *value)
{
    int64_t number = 0;
    return value_integer(value, &number) && number >= parameter->minimum &&
                   number <= parameter->maximum
               ? NULL
               : text_format("must be an integer from %" PRId64 " to %" PRId64 "%s%s",
                             parameter->minimum, parameter->maximum,
                             parameter->cure != NULL ? "; " : "",
                             parameter->cure != NULL ? parameter->cure : "");
}

static size_t find_choice(const struct parameter *parameter, const char *text)
{
    size_t index = 0;
    while (parameter->choices[index] != NULL &&
           (text == NULL || strcmp(parameter->choices[index], text) != 0)) {
        index++;
    }
    return index;
}

static char *check_choice(const struct parameter *parameter, const json_t *value)
{
    if (parameter->choices[find_choice(parameter, value_text(value))] != NULL) {
        return NULL;
    }
    struct buffer problem = {0};
    for (const char *const *choice = parameter->choices; *choice != NULL; choice++) {
        buffer_printf(&problem, "%s \"%s\"", choice == parameter->choices ? "must be" : " or",
                      *choice);
    }
    return problem.data;
}

static char *check_argv(const struct parameter *parameter, const json_t *value)
{
    const size_t count = json_array_size(value);
    if (count == 0 || count > ARGV_COUNT_MAX) {
        return text_format("must be an array of 1 to %d strings, such as [\"git\", \"status\"]",
                           ARGV_COUNT_MAX);
    }
    int64_t length = 0;
    for (size_t index = 0; index < count; index++) {
        const char *const text = value_text(json_array_get(value, index));
        if (text == NULL) {
            return text_format("must hold strings without NUL, and item %zu is not one", index);
        }
        if (index == 0 && text[0] == '\0') {
            return text_format("starts with an empty string; put the program there");
        }
        length += (int64_t)strlen(text);
    }
    return length <= parameter->maximum ? NULL
                                        : text_format("has %" PRId64 " bytes; the most is %" PRId64
                                                      ", so pass long text through stdin",
                                                      length, parameter->maximum);
}

static char *check(const struct parameter *parameter, const json_t *value)
{
    if (value == NULL) {
        return parameter_is_required(parameter)
                   ? text_format("is required; %s",
                                 parameter->cure != NULL ? parameter->cure : "add it")
                   : NULL;
    }
    switch (parameter->type) {
    case PARAMETER_INTEGER:
        return check_integer(parameter, value);
    case PARAMETER_CHOICE:
        return check_choice(parameter, value);
    case PARAMETER_ARGV:
        return check_argv(parameter, value);
    case PARAMETER_BOOLEAN:
        return json_is_boolean(value) ? NULL : text_format("must be true or false");
    case PARAMETER_OBJECTS:
        return json_array_size(value) > 0 && (int64_t)json_array_size(value) <= parameter->maximum
                   ? NULL
                   : text_format("must be an array of 1 to %" PRId64 " objects",
                                 parameter->maximum);
    case PARAMETER_TEXT:
    case PARAMETER_DATA:
        break;
    }
    return check_text(parameter, value);
}

static char *check_names(json_t *arguments, const struct parameter *const *parameters,
                         const char *owner)
{
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (arguments, name, value) {
        const struct parameter *const *each = parameters;
        while (*each != NULL && strcmp((*each)->name, name) != 0) {
            each++;
        }
        if (*each == NULL) {
            struct buffer problem = {0};
            buffer_printf(&problem, "\"%.100s\" is not an argument; %s takes%s", name, owner,
                          *parameters == NULL ? " none" : "");
            for (each = parameters; *each != NULL; each++) {
                buffer_printf(&problem, "%s %s", each > parameters ? "," : "", (*each)->name);
            }
            return problem.data;
        }
    }
    return NULL;
}

/* Whether `value` has the parameter's type, if that is not a kind of string. */
static bool is_declared_type(const struct parameter *parameter, const json_t *value)
{
    const enum parameter_type type = parameter->type;
    return type == PARAMETER_INTEGER ? json_is_number(value)
           : type == PARAMETER_BOOLEAN
               ? json_is_boolean(value)
               : (type == PARAMETER_ARGV || type == PARAMETER_OBJECTS) && json_is_array(value);
}

/* Returns the value that a string spells in JSON, or NULL unless it has the parameter's type. */
static json_t *parse_embedded(const struct parameter *parameter, const json_t *string)
{
    if (value_text(string) == NULL || parameter->type == PARAMETER_TEXT ||
        parameter->type == PARAMETER_DATA) {
        return NULL;
    }
    const struct bytes text = {json_string_value(string), json_string_length(string)};
    const struct scan_size size = scan_measure(text);
    if (size.depth > EMBEDDED_DEPTH_MAX || size.values > EMBEDDED_VALUES_MAX) {
        return NULL;
    }
    json_t *const value = json_loadb(
        text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    if (is_declared_type(parameter, value)) {
        return value;
    }
    json_decref(value);
    return NULL;
}

static bool is_empty(const struct parameter *parameter, const json_t *value)
{
    return json_is_string(value) ? json_string_length(value) == 0
                                 : json_is_array(value) && is_declared_type(parameter, value) &&
                                       json_array_size(value) == 0;
}

/* Some clients send lists and numbers as JSON text, and some models fill every optional argument
 * with an empty value. */
static void normalize(json_t *arguments, const struct parameter *parameter)
{
    json_t *const parsed = parse_embedded(parameter, json_object_get(arguments, parameter->name));
    if (parsed != NULL) {
        json_object_set_new(arguments, parameter->name, parsed);
    }
    if (!parameter_is_required(parameter) &&
        is_empty(parameter, json_object_get(arguments, parameter->name))) {
        json_object_del(arguments, parameter->name);
    }
}

/* Normalizes and checks each member of an object. The recursion is only as deep as a tool's own
 * tables. */
// NOLINTNEXTLINE(misc-no-recursion)
static char *check_all(const struct call *call, const struct parameter *const *parameters,
                       const char *owner)
{
    char *problem = check_names(call->arguments, parameters, owner);
    for (const struct parameter *const *each = parameters; problem == NULL && *each != NULL;
         each++) {
        normalize(call->arguments, *each);
        char *const fault = check(*each, argument(call, *each));
        problem = fault != NULL ? text_format("%s %s", (*each)->name, fault) : NULL;
        free(fault);
        for (size_t index = 0;
             problem == NULL && (*each)->members != NULL && index < call_count(call, *each);
             index++) {
            const struct call item = call_item(call, *each, index);
            char *const inner = json_is_object(item.arguments)
                                    ? check_all(&item, (*each)->members, "an item")
                                    : text_format("must be an object");
            problem =
                inner != NULL ? text_format("%s[%zu]: %s", (*each)->name, index, inner) : NULL;
            free(inner);
        }
    }
    return problem;
}

/* A result_budget that the user chose is not lowered. */
static void choose_budget(struct call *call)
{
    bool can_ask = false;
    bool has_asked = false;
    for (const struct parameter *const *each = call->tool->parameters; *each != NULL; each++) {
        const bool is_size = (*each)->sets_size || (*each)->asks_for_more;
        can_ask = can_ask || is_size;
        has_asked = has_asked || (is_size && call_has(call, *each));
        if ((*each)->sets_size && call_has(call, *each) &&
            call_integer(call, *each) * ((*each)->per_stream ? 2 : 1) > call->budget) {
            call->budget = BUDGET_NONE;
        }
    }
    call->is_brief = can_ask && !has_asked && workspace_locked() != NULL &&
                     json_object_get(settings()->document.root, "result_budget") == NULL;
    call->budget = call->is_brief ? BRIEF_BUDGET : call->budget;
}

void call_start(struct call *call)
{
    call->budget = settings()->result_budget;
    char *const problem = check_all(call, call->tool->parameters, call->tool->name);
    if (problem != NULL) {
        call_finish(call, result_error("invalid_arguments", "%s", problem));
        free(problem);
        return;
    }
    choose_budget(call);
    origin_set_current(&call->origin);
    call->tool->handle(call);
    origin_set_current(NULL);
}

void call_defer(struct call *call, struct pending *pending)
{
    call->pending = pending;
}

bool call_passes_fence(struct call *call)
{
    const char *const token = value_member(call->arguments, "workspace_token", NULL);
    if (workspace_of_token(token) != NULL) {
        return true;
    }
    char *const explanation = stale_token_explain(token);
    call_finish(call, result_error("stale_workspace_token", "%s", explanation));
    free(explanation);
    return false;
}

uint64_t call_time_left_ms(const struct call *call)
{
    if (call->deadline_ms == 0) {
        return UINT64_MAX;
    }
    const uint64_t now = io_now_ms();
    const uint64_t left = call->deadline_ms > now ? call->deadline_ms - now : 0;
    const uint64_t share = left / 10 < DELIVERY_MS_MAX ? left / 10 : DELIVERY_MS_MAX;
    const uint64_t delivery = share > DELIVERY_MS_MIN ? share : DELIVERY_MS_MIN;
    return left > 2 * delivery ? left - delivery : left / 2;
}

size_t call_budget(const struct call *call)
{
    return unread_budget(call->budget, call->tool->effect == TOOL_READS);
}

void call_finish(struct call *call, struct result result)
{
    const size_t budget = call_budget(call);
    budget_enforce(budget, &result);
    /* A result that is far below the limit was not cut by it. */
    if (budget < call->budget && json_dumpb(result.fields, NULL, 0, 0) > budget / 4) {
        result_note(&result, "This result was limited to 8 KiB, because clients have left many "
                             "replies unread. Larger results return once those are read.");
    }
    call->on_finished(call, &result);
    result_free(&result);
}

const char *call_text(const struct call *call, const struct parameter *parameter)
{
    return json_string_value(argument(call, parameter));
}

struct bytes call_data(const struct call *call, const struct parameter *parameter)
{
    const json_t *const value = argument(call, parameter);
    return value != NULL ? (struct bytes){json_string_value(value), json_string_length(value)}
                         : bytes_of_text("");
}

uint64_t call_integer(const struct call *call, const struct parameter *parameter)
{
    int64_t number = 0;
    return (uint64_t)(value_integer(argument(call, parameter), &number) ? number
                                                                        : parameter->fallback);
}

size_t call_choice(const struct call *call, const struct parameter *parameter)
{
    return argument(call, parameter) != NULL ? find_choice(parameter, call_text(call, parameter))
                                             : 0;
}

void call_argv(const struct call *call, const struct parameter *parameter, struct strings *argv)
{
    const json_t *const list = argument(call, parameter);
    for (size_t index = 0; index < json_array_size(list); index++) {
        strings_add(argv, json_string_value(json_array_get(list, index)));
    }
}

bool call_boolean(const struct call *call, const struct parameter *parameter)
{
    return json_is_true(argument(call, parameter));
}

bool call_has(const struct call *call, const struct parameter *parameter)
{
    return argument(call, parameter) != NULL;
}

size_t call_count(const struct call *call, const struct parameter *parameter)
{
    return json_array_size(argument(call, parameter));
}

struct call call_item(const struct call *call, const struct parameter *parameter, size_t index)
{
    return (struct call){.tool = call->tool,
                         .arguments = json_array_get(argument(call, parameter), index)};
}
