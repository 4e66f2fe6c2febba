#include "host/base/config/settings.h"

#include "host/base/config/folders.h"
#include "runtime/base/path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS_DEFAULT = 16, SLOTS_MAX = 256, ENVIRONMENT_BYTES_MAX = 128 * 1024 };
enum { BUDGET_DEFAULT = 40000, BUDGET_MIN = 1000, BUDGET_MAX = 4000000 };

static const char *const keys[] = {
    "max_work_slots",   "allowed_roots", "path",      "environment",
    "pass_environment", "host_tools",    "event_log", "result_budget",
    "job_limits",       "history",       "approvals", NULL,
};

static struct settings loaded = {.result_budget = BUDGET_DEFAULT, .event_log = true};

/* Only the first `count` entries can have this name already. */
static void set_among(struct strings *environment, size_t count, const char *name,
                      const char *value)
{
    char *const entry = text_format("%s=%s", name, value);
    for (size_t index = 0; index < count; index++) {
        if (strncmp(environment->items[index], entry, strlen(name) + 1) == 0) {
            free(environment->items[index]);
            environment->items[index] = entry;
            return;
        }
    }
    strings_take(environment, entry);
}

void environment_set(struct strings *environment, const char *name, const char *value)
{
    set_among(environment, environment->count, name, value);
}

void environment_apply(struct strings *environment, const struct strings *variables)
{
    for (size_t index = 0; index < variables->count; index++) {
        const char *const variable = variables->items[index];
        const size_t length = strcspn(variable, "=");
        char *const name = text_format("%.*s", (int)length, variable);
        environment_set(environment, name, variable + length + 1);
        free(name);
    }
}

const char *environment_pass(struct strings *environment, const char *name)
{
    const char *const value = getenv(name);
    if (value != NULL) {
        environment_set(environment, name, value);
    }
    return value;
}

void environment_set_basics(struct strings *environment)
{
    environment_set(environment, "HOME", folders()->home);
    environment_set(environment, "USER", folders()->user);
    environment_set(environment, "LOGNAME", folders()->user);
    environment_set(environment, "LANG", "C.UTF-8");
    environment_pass(environment, "TZ");
    environment_pass(environment, "TZDIR");
}

bool environment_name_is_valid(const char *name)
{
    const char *letter = name;
    while (isalnum((unsigned char)*letter) || *letter == '_') {
        letter++;
    }
    return letter > name && *letter == '\0' && !isdigit((unsigned char)name[0]);
}

static struct place item_of(const struct document *document, const char *key, size_t index)
{
    return (struct place){json_object_get(document->root, key), NULL, index};
}

static bool read_paths(struct document *document, const char *key, struct strings *paths)
{
    bool valid = document_texts(document, document->root, key, paths);
    for (size_t index = 0; valid && index < paths->count; index++) {
        char *const path = folders_expand(paths->items[index]);
        free(paths->items[index]);
        paths->items[index] = path;
        valid = path[0] == '/' ||
                document_reject(document, item_of(document, key, index),
                                "\"%s\" in \"%s\" is not an absolute path; start it with / or ~/",
                                path, key);
    }
    return valid;
}

static bool read_roots(struct document *document)
{
    struct strings *const roots = &loaded.allowed_roots;
    loaded.any_root = json_object_get(document->root, "allowed_roots") == NULL;
    const bool valid = read_paths(document, "allowed_roots", roots);
    for (size_t index = 0; valid && index < roots->count; index++) {
        char *const root = roots->items[index];
        for (size_t length = strlen(root); length > 1 && root[length - 1] == '/'; length--) {
            root[length - 1] = '\0';
        }
        roots->items[index] = path_resolve_partly(root);
        free(root);
    }
    return valid;
}

static bool read_search_path(struct document *document)
{
    struct strings paths = {0};
    struct buffer joined = {0};
    bool valid = read_paths(document, "path", &paths);
    for (size_t index = 0; valid && index < paths.count; index++) {
        buffer_printf(&joined, "%s%s", index > 0 ? ":" : "", paths.items[index]);
        valid = strchr(paths.items[index], ':') == NULL ||
                document_reject(document, item_of(document, "path", index),
                                "an item of \"path\" has a colon; list each folder by itself");
    }
    if (valid && paths.count > 0) {
        environment_set(&loaded.environment, "PATH", buffer_text(&joined));
    } else if (valid && json_object_get(document->root, "path") != NULL) {
        valid = document_reject(document, (struct place){document->root, "path", 0},
                                "\"path\" is empty; list a folder such as /usr/bin, or remove it");
    }
    strings_free(&paths);
    buffer_free(&joined);
    return valid;
}

static bool check_name(struct document *document, struct place place, const char *name)
{
    return environment_name_is_valid(name) ||
           document_reject(document, place,
                           "\"%.*s\" is not a variable's name; use letters, digits and _ alone",
                           (int)strcspn(name, "=") + (strchr(name, '=') != NULL), name);
}

static bool read_passed(struct document *document)
{
    struct strings names = {0};
    bool valid = document_texts(document, document->root, "pass_environment", &names);
    for (size_t index = 0; valid && index < names.count; index++) {
        const char *const name = names.items[index];
        valid = check_name(document, item_of(document, "pass_environment", index), name);
        if (valid) {
            environment_pass(&loaded.environment, name);
        }
    }
    strings_free(&names);
    return valid;
}

static bool read_variables(struct document *document)
{
    json_t *variables = NULL;
    const char *name = NULL;
    const json_t *member = NULL;
    if (!document_object(document, document->root, "environment", &variables)) {
        return false;
    }
    const size_t earlier = loaded.environment.count;
    json_object_foreach (variables, name, member) {
        const char *text = "";
        if (!check_name(document, (struct place){variables, name, 0}, name) ||
            !document_text(document, variables, name, &text)) {
            return false;
        }
        if (strcmp(name, "PATH") == 0 && strchr(text, '$') != NULL) {
            return document_reject(document, (struct place){variables, name, 0},
                                   "$ is not expanded in \"PATH\"; list every folder in \"path\"");
        }
        char *const value = folders_expand(text);
        set_among(&loaded.environment, earlier, name, value);
        free(value);
    }
    return true;
}

static bool check_environment_size(struct document *document)
{
    return strings_size(&loaded.environment) <= ENVIRONMENT_BYTES_MAX ||
           document_reject(document, (struct place){0},
                           "the commands' environment is over 128 KiB; set or pass less");
}

const char *settings_load(void)
{
    struct strings *const environment = &loaded.environment;
    environment_set(environment, "PATH", "/usr/local/bin:/usr/bin:/bin");
    environment_set_basics(environment);
    environment_set(environment, "PYTHONUNBUFFERED", "1");

    struct document *const document = &loaded.document;
    char *const path = folders_config_file("sonbal");
    int64_t slots = SLOTS_DEFAULT;
    int64_t budget = BUDGET_DEFAULT;
    const bool valid =
        document_load(document, path) && document_check_keys(document, document->root, keys) &&
        document_integer(document, document->root, "max_work_slots", 1, SLOTS_MAX, &slots) &&
        document_integer(document, document->root, "result_budget", BUDGET_MIN, BUDGET_MAX,
                         &budget) &&
        read_roots(document) && read_passed(document) && read_search_path(document) &&
        read_variables(document) && check_environment_size(document) &&
        document_boolean(document, document->root, "event_log", &loaded.event_log) &&
        job_limits_read(document, &loaded.job_limits) &&
        history_options_read(document, &loaded.history) &&
        approval_options_read(document, &loaded.approvals) &&
        host_tool_options_read(document, &loaded.host_tools);
    loaded.max_work_slots = (unsigned)slots;
    loaded.result_budget = (size_t)budget;
    free(path);
    return valid ? NULL : document->problem;
}

struct settings *settings(void)
{
    return &loaded;
}
