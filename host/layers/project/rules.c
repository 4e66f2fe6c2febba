#include "host/layers/project/rules.h"

#include "host/layers/host_tools/grants/project.h"
#include "host/layers/project/split.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <string.h>

enum { MIB = 1024 * 1024 };

#define LIMIT_MAX (INT64_C(1) << 50)

const struct rules_key rules_shell_key = {"commands", "shell"};

const struct rules_key rules_list_keys[RULES_LIST_COUNT] = {
    [RULES_ALLOWED] = {"commands", "allowed"},
    [RULES_BLOCKED_ARGS] = {"commands", "blocked_args"},
    [RULES_WARN_PATTERNS] = {"commands", "warn_patterns"},
    [RULES_EXTENSIONS] = {"files", "allowed_extensions"},
    [RULES_NAMES] = {"files", "allowed_names"},
};

const struct rules_key rules_limit_keys[RULES_LIMIT_COUNT] = {
    [RULES_READ_BYTES] = {"limits", "max_read_bytes"},
    [RULES_WRITE_BYTES] = {"limits", "max_write_bytes"},
    [RULES_OUTPUT_BYTES] = {"limits", "max_output_bytes"},
};

const int64_t rules_default_limits[RULES_LIMIT_COUNT] = {10 * MIB, 10 * MIB, MIB};

static void release(struct reload_value *value)
{
    struct rules *const rules = CONTAINER_OF(value, struct rules, value);
    for (size_t index = 0; rules->commands != NULL && index < rules->lists[RULES_ALLOWED].count;
         index++) {
        strings_free(&rules->commands[index]);
    }
    for (size_t list = 0; list < RULES_LIST_COUNT; list++) {
        strings_free(&rules->lists[list]);
        free(rules->list_sources[list]);
    }
    for (size_t limit = 0; limit < RULES_LIMIT_COUNT; limit++) {
        free(rules->limit_sources[limit]);
    }
    free(rules->shell_source);
    free(rules->job_limits_source);
    free(rules->commands);
    free(rules);
}

static bool check_section(struct document *document, const char *name, const struct rules_key *keys,
                          size_t count)
{
    const char *names[RULES_LIST_COUNT + (size_t)RULES_LIMIT_COUNT + 1] = {NULL};
    size_t known = 0;
    if (keys == rules_limit_keys) {
        names[known++] = "memory";
        names[known++] = "processes";
    } else if (strcmp(name, rules_shell_key.section) == 0) {
        names[known++] = rules_shell_key.name;
    }
    for (size_t index = 0; index < count; index++) {
        if (strcmp(keys[index].section, name) == 0) {
            names[known++] = keys[index].name;
        }
    }
    json_t *section = NULL;
    return document_object(document, document->root, name, &section) &&
           (section == NULL || document_check_keys(document, section, names));
}

static bool check_shape(struct document *document)
{
    static const char *const keys[] = {"version", "commands", "files", "limits", "tools", NULL};
    int64_t version = RULES_VERSION;
    return document_integer(document, document->root, "version", 1, INT32_MAX, &version) &&
           (version <= RULES_VERSION ||
            document_reject(document, (struct place){document->root, "version", 0},
                            "these rules are for a later Sonbal; upgrade it")) &&
           document_check_keys(document, document->root, keys) &&
           check_section(document, "commands", rules_list_keys, RULES_LIST_COUNT) &&
           check_section(document, "files", rules_list_keys, RULES_LIST_COUNT) &&
           check_section(document, "limits", rules_limit_keys, RULES_LIMIT_COUNT) &&
           grants_check_requests(document);
}

/* An item that could never match is a mistake, and to pass over it would hide that. */
static const char *item_fault(enum rules_list list, const char *item)
{
    if (item[strspn(item, " \t")] == '\0') {
        return "is empty; remove it";
    }
    if (list == RULES_BLOCKED_ARGS && (item[0] != '-' || strpbrk(item, " =") != NULL)) {
        return "is not one option; write it as \"-c\" or \"--eval\"";
    }
    if (list == RULES_EXTENSIONS && (item[0] != '.' || strpbrk(item, "/* ") != NULL)) {
        return "is not an extension; write it as \".py\", or empty the list to allow all";
    }
    if (list == RULES_NAMES && strchr(item, '/') != NULL) {
        return "is a path; give the file's name alone";
    }
    return NULL;
}

/* "*", and a folder with a last "*", are patterns that splitting would refuse as wildcards. */
static char *split_entry(const char *entry, struct strings *words)
{
    const size_t length = strlen(entry);
    if (strcmp(entry, "*") == 0 || (length > 1 && strcspn(entry, "* ") == length - 1 &&
                                    entry[length - 2] == '/' && entry[length - 1] == '*')) {
        strings_add(words, entry);
        return NULL;
    }
    struct strings assignments = {0};
    char *problem = split_command(entry, &assignments, words);
    if (problem != NULL || assignments.count > 0) {
        free(problem);
        problem = memory_copy_text("is not the leading words of a command; write it as \"git "
                                   "status\", which allows any arguments after those");
    }
    strings_free(&assignments);
    return problem;
}

static void trim(char *text)
{
    const char *const start = text + strspn(text, " \t");
    size_t length = strlen(start);
    while (length > 0 && strchr(" \t", start[length - 1]) != NULL) {
        length--;
    }
    memmove(text, start, length);
    text[length] = '\0';
}

static bool read_list(struct document *document, enum rules_list list, struct rules *rules)
{
    const struct rules_key *const key = &rules_list_keys[list];
    const json_t *const section = json_object_get(document->root, key->section);
    const json_t *const array = json_object_get(section, key->name);
    const struct place place = {section, key->name, 0};
    struct strings *const items = &rules->lists[list];
    if (array == NULL) {
        return true;
    }
    if (json_array_size(array) > RULES_LIST_MAX) {
        return document_reject(document, place, "\"%s\" has over %d items; shorten it", key->name,
                               RULES_LIST_MAX);
    }
    bool valid = document_texts(document, section, key->name, items);
    rules->list_sources[list] = document_locate(document, place);
    if (list == RULES_ALLOWED) {
        rules->commands = memory_zeroed((items->count + 1) * sizeof *rules->commands);
    }
    for (size_t index = 0; valid && index < items->count; index++) {
        char *const item = items->items[index];
        /* Only in a pattern can space at either end be meant. */
        if (list != RULES_WARN_PATTERNS) {
            trim(item);
        }
        char *const unsplit =
            list == RULES_ALLOWED ? split_entry(item, &rules->commands[index]) : NULL;
        const char *fault = item_fault(list, item);
        fault = fault != NULL ? fault : unsplit;
        valid = fault == NULL || document_reject(document, (struct place){array, NULL, index},
                                                 "\"%s\" in \"%s\" %s", item, key->name, fault);
        free(unsplit);
    }
    return valid;
}

static bool read_limit(struct document *document, enum rules_limit limit, struct rules *rules)
{
    const struct rules_key *const key = &rules_limit_keys[limit];
    const json_t *const section = json_object_get(document->root, key->section);
    rules->limits[limit] = rules_default_limits[limit];
    if (json_object_get(section, key->name) != NULL) {
        rules->limit_sources[limit] =
            document_locate(document, (struct place){section, key->name, 0});
    }
    return document_integer(document, section, key->name, 1, LIMIT_MAX, &rules->limits[limit]);
}

static bool read_shell(struct document *document, struct rules *rules)
{
    const json_t *const section = json_object_get(document->root, rules_shell_key.section);
    if (json_object_get(section, rules_shell_key.name) != NULL) {
        rules->shell_source =
            document_locate(document, (struct place){section, rules_shell_key.name, 0});
    }
    return document_boolean(document, section, rules_shell_key.name, &rules->has_shell);
}

static struct reload_value *parse(struct document *document)
{
    struct rules *const rules = memory_zeroed(sizeof *rules);
    rules->value.release = release;
    bool valid = check_shape(document) && read_shell(document, rules);
    for (enum rules_list list = 0; valid && list < RULES_LIST_COUNT; list++) {
        valid = read_list(document, list, rules);
    }
    for (enum rules_limit limit = 0; valid && limit < RULES_LIMIT_COUNT; limit++) {
        valid = read_limit(document, limit, rules);
    }
    valid = valid && size_limits_read(document, json_object_get(document->root, "limits"),
                                      &rules->job_limits);
    if (json_object_get(document->root, "limits") != NULL) {
        rules->job_limits_source =
            document_locate(document, (struct place){document->root, "limits", 0});
    }
    if (!valid) {
        release(&rules->value);
        return NULL;
    }
    return &rules->value;
}

struct reload_file *rules_open(const char *root, char **problem)
{
    static const struct reload_format format = {.parse = parse, .is_project = true};
    char *const path = text_format("%s/" RULES_FILE, root);
    struct reload_file *const file = reload_open(path, &format);
    free(path);
    reload_read_now(file);
    if (file->value != NULL) {
        if (file->unverified.warning != NULL) {
            log_warning("%s", file->unverified.warning);
        }
        return file;
    }
    *problem = file->problem != NULL
                   ? memory_copy_text(file->problem)
                   : text_format("%s has no " RULES_FILE "; run `sonbal init` there first", root);
    reload_close(file);
    return NULL;
}

const struct rules *rules_in(const struct reload_file *file)
{
    return CONTAINER_OF(file->value, struct rules, value);
}
