#include "host/layers/project/openings.h"

#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "host/base/text/terminal.h"
#include "host/layers/sandbox/policy.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The member `key`, which is `empty` if there was none. Takes the reference to `empty`. */
static json_t *obtain(json_t *object, const char *key, json_t *empty)
{
    if (json_object_get(object, key) == NULL) {
        json_object_set(object, key, empty);
    }
    json_decref(empty);
    return json_object_get(object, key);
}

/* The user may have spelled a folder with "~", a last slash or a link. Gives the length of the real
 * folder that `key` names if that is or holds `root`, and otherwise 0. */
static size_t covering_length(const char *key, const char *root)
{
    char *const path = folders_expand(key);
    char *const real = realpath(path, NULL);
    const size_t length = real != NULL && path_beneath(real, root) != NULL ? strlen(real) : 0;
    free(real);
    free(path);
    return length;
}

/* The first entry counts. */
static json_t *find_entry(const struct document *document, const char *root)
{
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(document->root, "workspaces"), key, entry) {
        if (covering_length(key, root) == strlen(root)) {
            return entry;
        }
    }
    return NULL;
}

/* The section whose "networkAccess" would hold if the root's own entry had none. */
static const json_t *find_inherited(const struct document *document, const char *root)
{
    const json_t *nearest = document->root;
    size_t nearest_length = 0;
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(document->root, "workspaces"), key, entry) {
        const size_t length = covering_length(key, root);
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
    return json_object_get(find_entry(document, root), "networkAccess") != NULL ||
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

static bool save(const struct document *document)
{
    char *const path = folders_writable_config_file("sandbox");
    char *const text = value_as_file(document->root, 2);
    const bool replaces = document->found && strcmp(path, document->path) == 0;
    /* The file may be a link into the user's dotfiles, and others may need to read it. */
    struct stat old = {.st_mode = 0644};
    char *const real = replaces ? realpath(path, NULL) : memory_copy_text(path);
    const bool saved =
        real != NULL &&
        (replaces ? stat(real, &old) == 0 : io_make_folders(folders()->config, 0755)) &&
        locked_file_replace(real, bytes_of_text(text), old.st_mode & 0777);
    if (!saved) {
        log_error("%s: cannot write the file: %s; have its owner edit this root's entry in "
                  "\"workspaces\"",
                  path, strerror(errno));
    } else if (document->found && !replaces) {
        terminal_say(TONE_PLAIN, "  wrote %s, from %s, whose later changes it does not follow",
                     path, document->path);
    } else {
        terminal_say(TONE_PLAIN, "  wrote %s", path);
    }
    free(text);
    free(real);
    free(path);
    return saved;
}

/* Another command may be rewriting the file for its own root. Gives -1 after logging. */
static int take_turn(void)
{
    if (!folders_make_state()) {
        return -1;
    }
    char *const path = text_format("%s/settings.lock", folders()->state);
    const int lock = locked_file_lock(path);
    if (lock < 0) {
        log_error("%s: %s; run the command again", path, locked_file_lock_error(errno));
    }
    free(path);
    return lock;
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
    /* Commands outside this project stay as they were. */
    obtain(document->root, "enabled", json_false());
    merge(document->root, general);
    json_t *entry = find_entry(document, root);
    if (entry == NULL && json_object_size(settings) > 0) {
        entry = obtain(obtain(document->root, "workspaces", json_object()), root, json_object());
    }
    merge(entry, settings);
}

bool openings_add(const char *root, json_t *entry, json_t *general)
{
    if (!text_is_valid(bytes_of_text(root))) {
        log_error("sandbox.json cannot name %s, which is not UTF-8; rename that folder", root);
        return false;
    }
    int lock = take_turn();
    if (lock < 0) {
        return false;
    }
    struct document document;
    bool written = load(&document);
    if (written) {
        add(&document, root, entry, general);
        written = save(&document);
    }
    document_free(&document);
    io_close(&lock);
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
        if (json_is_object(entry) && covering_length(key, root) == strlen(root)) {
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
    const bool has_entry = find_entry(&document, root) != NULL && is_writable_file(&document);
    document_free(&document);
    int lock = has_entry ? take_turn() : -1;
    if (lock < 0) {
        return done && !has_entry;
    }
    done = load(&document);
    struct strings removed = withdraw(&document, root);
    if (removed.count > 0) {
        terminal_say(TONE_PLAIN, "Removing what opened the sandbox for this project:");
        for (size_t index = 0; index < removed.count; index++) {
            terminal_say(TONE_PLAIN, "  %s", removed.items[index]);
        }
        done = save(&document);
    }
    strings_free(&removed);
    document_free(&document);
    io_close(&lock);
    return done;
}
