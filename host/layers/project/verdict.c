#include "host/layers/project/verdict.h"

#include "host/layers/project/interpreter.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_WORD_BYTES = 100, SHOWN_LIST_BYTES = 1500 };

static bool allows_program(const char *pattern, const char *program)
{
    const size_t stem = strlen(pattern) - 1;
    if (pattern[stem] != '*') {
        return strcmp(pattern, program) == 0;
    }
    return stem == 0 ||
           (strncmp(pattern, program, stem) == 0 && strstr(program + stem, "../") == NULL);
}

static bool allows(const struct strings *entry, const char *program,
                   const struct strings *arguments)
{
    bool allowed = entry->count <= arguments->count && allows_program(entry->items[0], program);
    for (size_t index = 1; allowed && index < entry->count; index++) {
        allowed = strcmp(entry->items[index], arguments->items[index]) == 0;
    }
    return allowed;
}

/* Lists the entries for `program`, or with NULL, each program once. */
static void append_entries(struct buffer *text, const struct rules *rules, const char *program)
{
    const struct strings *const entries = &rules->lists[RULES_ALLOWED];
    const char *previous = "";
    for (size_t index = 0; index < entries->count; index++) {
        const char *const first = rules->commands[index].items[0];
        if (program != NULL ? strcmp(first, program) != 0 : strcmp(first, previous) == 0) {
            continue;
        }
        if (text->length > SHOWN_LIST_BYTES) {
            buffer_append_text(text, ", and more");
            break;
        }
        buffer_printf(text, "%s%s", text->length > 0 ? ", " : "",
                      program != NULL ? entries->items[index] : first);
        previous = first;
    }
}

static char *explain_unlisted(const struct rules *rules, const char *program,
                              const struct strings *arguments)
{
    const char *const source = rules->list_sources[RULES_ALLOWED] != NULL
                                   ? rules->list_sources[RULES_ALLOWED]
                                   : RULES_FILE;
    if (strcmp(program, "cd") == 0) {
        return text_format("\"cd\" is not in commands.allowed (%s), and only a shell has it; give "
                           "the folder as cwd with each call. " RULES_SHELL_ADVICE,
                           source);
    }
    struct buffer listed = {0};
    append_entries(&listed, rules, program);
    const bool by_second_word = listed.length > 0 && arguments->count > 1;
    if (listed.length == 0) {
        append_entries(&listed, rules, NULL);
    }
    const char *const second = by_second_word ? arguments->items[1] : "";
    char *const why = text_format(
        "\"%.*s%s%.*s\" is not in commands.allowed (%s); use what is listed, or ask the user to "
        "add it. " RULES_SHELL_ADVICE ". Listed: %s",
        (int)text_fit(bytes_of_text(program), SHOWN_WORD_BYTES), program, by_second_word ? " " : "",
        (int)text_fit(bytes_of_text(second), SHOWN_WORD_BYTES), second, source,
        listed.length > 0 ? listed.data : "nothing");
    buffer_free(&listed);
    return why;
}

char *verdict_on_command(const struct rules *rules, const struct strings *arguments,
                         enum resolution resolution)
{
    if (rules->has_shell) {
        return NULL;
    }
    /* Without a search, "ls" is the file ./ls. */
    const char *const name = arguments->items[0];
    const bool is_local = resolution == RESOLUTION_EXACT_PATH && strchr(name, '/') == NULL;
    char *const program = text_format("%s%s", is_local ? "./" : "", name);
    bool allowed = false;
    for (size_t index = 0; !allowed && index < rules->lists[RULES_ALLOWED].count; index++) {
        allowed = allows(&rules->commands[index], program, arguments);
    }
    char *why = allowed ? NULL : explain_unlisted(rules, program, arguments);
    const char *const blocked =
        allowed ? interpreter_blocked(arguments->items, &rules->lists[RULES_BLOCKED_ARGS]) : NULL;
    if (blocked != NULL) {
        why = text_format(
            "\"%s\" in commands.blocked_args (%s) stops this interpreter option; put "
            "the code in a file with write_file, and run that file. " RULES_SHELL_ADVICE,
            blocked, rules->list_sources[RULES_BLOCKED_ARGS]);
    }
    free(program);
    return why;
}

void verdict_warnings(const struct rules *rules, const struct strings *arguments,
                      struct strings *patterns)
{
    const struct strings *const listed = &rules->lists[RULES_WARN_PATTERNS];
    struct buffer line = {0};
    for (size_t index = 0; index < arguments->count; index++) {
        buffer_printf(&line, "%s%s", index > 0 ? " " : "", arguments->items[index]);
    }
    for (size_t index = 0; index < listed->count; index++) {
        if (strstr(buffer_text(&line), listed->items[index]) != NULL) {
            strings_add(patterns, listed->items[index]);
        }
    }
    buffer_free(&line);
}

const struct policy_rule *verdict_on_path(const struct policy *policy, const char *root,
                                          const char *path, bool writing)
{
    char *const whole = text_format("%s/%s/", root, path);
    const bool climbs = strstr(whole, "/../") != NULL;
    const struct policy_rule *found =
        climbs ? NULL : policy_find_rule(policy, CAPABILITY_READ, false, whole);
    if (!climbs && found == NULL && writing) {
        found = policy_find_rule(policy, CAPABILITY_WRITE, false, whole);
    }
    free(whole);
    return found;
}
