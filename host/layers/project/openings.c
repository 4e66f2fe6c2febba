#include "host/layers/project/openings.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/layers/sandbox/global_file.h"
#include "host/layers/sandbox/policy.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

/* The section whose "networkAccess" would hold if the root's own entry had none. */
static const json_t *find_inherited(const struct document *document, const char *root)
{
    const json_t *nearest = document->root;
    size_t nearest_length = 0;
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(document->root, "workspaces"), key, entry) {
        const size_t length = global_file_covering_length(key, root);
        if (length > nearest_length && length < strlen(root) &&
            json_object_get(entry, "networkAccess") != NULL) {
            nearest = entry;
            nearest_length = length;
        }
    }
    return nearest;
}

bool openings_mode_is_chosen(const struct document *document, const char *root)
{
    return json_object_get(global_file_find_section(document, root), "networkAccess") != NULL ||
           find_inherited(document, root) != document->root;
}

static bool load(struct document *document)
{
    char *const path = folders_config_file("sandbox");
    const bool loaded = document_load(document, path);
    if (!loaded) {
        log_error("%s", document->problem);
    }
    free(path);
    return loaded;
}

/* Logs a problem, if there is one, and frees it. Returns whether there was none. */
static bool check(char *problem)
{
    const bool fine = problem == NULL;
    if (!fine) {
        log_error("%s", problem);
    }
    free(problem);
    return fine;
}

static bool save(const struct global_file *file)
{
    const bool saved = check(global_file_save(file));
    if (saved && file->document.found && strcmp(file->destination, file->document.path) != 0) {
        terminal_say(TONE_PLAIN, "  wrote %s, from %s, whose later changes it does not follow",
                     file->destination, file->document.path);
    } else if (saved) {
        terminal_say(TONE_PLAIN, "  wrote %s", file->destination);
    }
    return saved;
}

static void merge(json_t *section, json_t *settings)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (settings, key, value) {
        if (json_is_array(value) && json_is_array(json_object_get(section, key))) {
            json_array_extend(json_object_get(section, key), value);
        } else {
            json_object_set(section, key, value);
        }
    }
}

static void add(struct document *document, const char *root, json_t *settings, json_t *general)
{
    merge(global_file_obtain_section(document, NULL), general);
    if (json_object_size(settings) > 0) {
        merge(global_file_obtain_section(document, root), settings);
    }
}

bool openings_add(const char *root, json_t *entry, json_t *general)
{
    if (!text_is_valid(bytes_of_text(root))) {
        log_error("sandbox.json cannot name %s, which is not UTF-8; rename that folder", root);
        return false;
    }
    struct global_file file;
    bool written = check(global_file_open(&file, true));
    if (written) {
        add(&file.document, root, entry, general);
        written = save(&file);
    }
    global_file_close(&file);
    return written;
}

static enum network_access mode_of(const json_t *section)
{
    for (enum network_access mode = 0; network_access_names[mode] != NULL; mode++) {
        if (value_member_is(section, "networkAccess", network_access_names[mode])) {
            return mode;
        }
    }
    return NETWORK_BLOCKED;
}

static void note(struct strings *removed, const char *key, const json_t *value)
{
    char *const json = json_dumps(value, JSON_ENCODE_ANY);
    strings_take(removed, text_format("\"%s\": %s", key, json));
    free(json);
}

static void remove_member(json_t *entry, const char *key, struct strings *removed)
{
    if (json_object_get(entry, key) != NULL) {
        note(removed, key, json_object_get(entry, key));
        json_object_del(entry, key);
    }
}

static void tighten(json_t *entry, enum network_access inherited, struct strings *removed)
{
    /* A mode that is tighter than the inherited one is a restriction. */
    if (mode_of(entry) != NETWORK_BLOCKED && mode_of(entry) >= inherited) {
        remove_member(entry, "networkAccess", removed);
    }
    remove_member(entry, "publishPorts", removed);
    if (value_member_is(entry, "unlistedHosts", "ask")) {
        remove_member(entry, "unlistedHosts", removed);
    }
    remove_member(entry, "secrets", removed);
    json_t *const rules = json_object_get(entry, "rules");
    for (size_t index = 0; index < json_array_size(rules);) {
        if (value_member_is(json_array_get(rules, index), "effect", "allow")) {
            note(removed, "rules", json_array_get(rules, index));
            json_array_remove(rules, index);
        } else {
            index++;
        }
    }
    if (json_is_array(rules) && json_array_size(rules) == 0) {
        json_object_del(entry, "rules");
    }
}

static struct strings withdraw(struct document *document, const char *root)
{
    const enum network_access inherited = mode_of(find_inherited(document, root));
    json_t *const workspaces = json_object_get(document->root, "workspaces");
    struct strings removed = {0};
    const char *key = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe(workspaces, next, key, entry)
    {
        if (json_is_object(entry) && global_file_covering_length(key, root) == strlen(root)) {
            tighten(entry, inherited, &removed);
            if (json_object_size(entry) == 0) {
                json_object_del(workspaces, key);
            }
        }
    }
    return removed;
}

/* The system's file is its administrator's, and `init` writes only the user's. */
static bool is_writable_file(const struct document *document)
{
    char *const writable = folders_writable_config_file("sandbox");
    const bool same = strcmp(writable, document->path) == 0;
    free(writable);
    return same;
}

bool openings_withdraw(const char *root)
{
    struct document document;
    bool done = load(&document);
    const bool has_entry =
        global_file_find_section(&document, root) != NULL && is_writable_file(&document);
    document_free(&document);
    if (!has_entry) {
        return done;
    }
    struct global_file file;
    done = check(global_file_open(&file, true));
    struct strings removed = done ? withdraw(&file.document, root) : (struct strings){0};
    if (removed.count > 0) {
        terminal_say(TONE_PLAIN, "Removing what opened the sandbox for this project:");
        for (size_t index = 0; index < removed.count; index++) {
            terminal_say(TONE_PLAIN, "  %s", removed.items[index]);
        }
        done = save(&file);
    }
    strings_free(&removed);
    global_file_close(&file);
    return done;
}
