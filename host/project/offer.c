#include "host/project/offer.h"

#include "host/commands/terminal.h"
#include "host/config/document.h"
#include "host/config/folders.h"
#include "host/json/value.h"
#include "host/project/toolchain.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/shared.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A deny counts too: that is the user's decision. */
static bool has_rule_for(const struct policy *policy, const char *folder)
{
    for (size_t index = 0; index < policy->rules.count; index++) {
        const struct policy_rule *const rule = &policy->rules.items[index];
        if (rule->capability != CAPABILITY_NETWORK && path_beneath(rule->match, folder) != NULL) {
            return true;
        }
    }
    return false;
}

static struct strings find_closed(const char *root, struct kinds kinds, const struct policy *policy)
{
    struct strings closed = {0};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct toolchain toolchain = toolchain_find(kind, root);
        for (size_t index = 0; kinds.has[kind] && index < toolchain.folders.count; index++) {
            if (!has_rule_for(policy, toolchain.folders.items[index])) {
                strings_add(&closed, toolchain.folders.items[index]);
            }
        }
        toolchain_free(&toolchain);
    }
    return closed;
}

/* The member `key`, which is `empty` if there was none. Takes the reference to `empty`. */
static json_t *obtain(json_t *object, const char *key, json_t *empty)
{
    if (json_object_get(object, key) == NULL) {
        json_object_set(object, key, empty);
    }
    json_decref(empty);
    return json_object_get(object, key);
}

/* The user may have spelled the root with "~", a last slash or a link. The first entry counts. */
static json_t *find_entry(const struct document *document, const char *root)
{
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(document->root, "workspaces"), key, entry) {
        char *const path = folders_expand(key);
        char *const real = realpath(path, NULL);
        const bool same = real != NULL && strcmp(real, root) == 0;
        free(real);
        free(path);
        if (same) {
            return entry;
        }
    }
    return NULL;
}

static bool save(const struct document *document)
{
    char *const json = json_dumps(document->root, JSON_INDENT(2));
    char *const text = text_format("%s\n", json);
    /* The file may be a link into the user's dotfiles, and others may need to read it. */
    struct stat old = {.st_mode = 0644};
    char *const real =
        document->found ? realpath(document->path, NULL) : memory_copy_text(document->path);
    const bool saved =
        real != NULL &&
        (document->found ? stat(real, &old) == 0 : io_make_folders(folders()->config, 0755)) &&
        shared_replace(real, bytes_of_text(text), old.st_mode & 0777);
    if (saved) {
        terminal_say(TONE_PLAIN, "  wrote %s", document->path);
    } else {
        log_error("%s: cannot write the file: %s; have its owner add this root to \"workspaces\", "
                  "or use settings of your own instead: mkdir -p ~/.config/sonbal",
                  document->path, strerror(errno));
    }
    free(text);
    free(json);
    free(real);
    return saved;
}

static bool write_settings(const char *path, const char *root, const struct strings *closed,
                           bool services)
{
    struct document document;
    bool written =
        document_load(&document, path) &&
        (text_is_valid(bytes_of_text(root)) ||
         document_reject(&document, (struct place){0},
                         "JSON cannot name %s, which is not UTF-8; rename that folder", root));
    if (written) {
        /* Commands outside this project stay as they were. */
        obtain(document.root, "enabled", json_false());
        json_t *entry = find_entry(&document, root);
        if (entry == NULL) {
            entry = obtain(obtain(document.root, "workspaces", json_object()), root, json_object());
        }
        if (services) {
            json_object_set_new(entry, "networkAccess",
                                json_string(network_access_names[NETWORK_DEPENDENCIES]));
        }
        if (closed->count > 0) {
            json_array_append_new(obtain(entry, "rules", json_array()),
                                  json_pack("{s:s,s:o,s:s}", "capability", "fs_read", "match",
                                            value_of_texts(closed), "effect", "allow"));
        }
        written = save(&document);
    } else {
        log_error("%s", document.problem);
    }
    document_free(&document);
    return written;
}

/* Another `init` may be rewriting the file for its own root. */
static bool write_in_turn(const char *path, const char *root, const struct strings *closed,
                          bool services)
{
    char *const lock_path = text_format("%s/settings.lock", folders()->state);
    int lock = shared_lock(lock_path);
    if (lock < 0) {
        log_error("%s: %s; run `sonbal init` again", lock_path, strerror(errno));
    }
    const bool written = lock >= 0 && write_settings(path, root, closed, services);
    io_close(&lock);
    free(lock_path);
    return written;
}

/* Whether the mode was chosen for this very project, by the user or by the project itself. */
static bool mode_was_chosen(const struct document *document, const char *root,
                            const struct policy *policy)
{
    return json_object_get(find_entry(document, root), "networkAccess") != NULL ||
           (policy->network_source != NULL &&
            strncmp(policy->network_source, document->path, strlen(document->path)) != 0);
}

bool offer_settings(const char *root, struct kinds kinds, const struct policy *policy, bool agreed)
{
    char *const path = folders_config_file("sandbox");
    struct strings closed = find_closed(root, kinds, policy);
    const bool has_packages = kinds.has[KIND_PYTHON] || kinds.has[KIND_NODE] ||
                              kinds.has[KIND_RUST] || kinds.has[KIND_GO];
    struct document document;
    bool fine = document_load(&document, path);
    const bool services = has_packages && policy->network == NETWORK_BLOCKED &&
                          !mode_was_chosen(&document, root, policy);
    if (!fine) {
        log_error("%s", document.problem);
    } else if (services || closed.count > 0) {
        terminal_say(TONE_STRONG, "Settings in %s can let this project's commands:", path);
        for (size_t index = 0; index < closed.count; index++) {
            terminal_say(TONE_PLAIN, "  read your toolchain in %s", closed.items[index]);
        }
        if (services) {
            terminal_say(TONE_PLAIN, "  reach the common package and source services (%s)",
                         network_access_names[NETWORK_DEPENDENCIES]);
        }
        if (agreed || (terminal_is_attended() && terminal_confirm("Write them?"))) {
            fine = write_in_turn(path, root, &closed, services);
        } else {
            terminal_say(TONE_PLAIN, "They were not written; `sonbal init --yes` writes them.");
        }
    }
    document_free(&document);
    strings_free(&closed);
    free(path);
    return fine;
}
