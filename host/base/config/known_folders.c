#include "host/base/config/known_folders.h"

#include "host/base/config/document.h"
#include "host/base/json/value.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RECORD_VERSION = 1 };

const char *const folder_variable_names[VARIABLE_COUNT] = {
    [VARIABLE_XDG_CONFIG] = "XDG_CONFIG_HOME",
    [VARIABLE_XDG_STATE] = "XDG_STATE_HOME",
    [VARIABLE_SONBAL_CONFIG] = "SONBAL_CONFIG_DIR",
    [VARIABLE_SONBAL_STATE] = "SONBAL_STATE_DIR",
};

static bool read_entry(json_t *entry, struct known_folders *known)
{
    const char *name = NULL;
    const char *path = NULL;
    int existed = 0;
    if (known->count == KNOWN_FOLDERS_MAX || json_unpack(entry, "{s:s,s:s,s:b}", "variable", &name,
                                                         "path", &path, "existed", &existed) != 0) {
        return false;
    }
    for (enum folder_variable variable = 0; variable < VARIABLE_COUNT; variable++) {
        if (strcmp(name, folder_variable_names[variable]) == 0 && path[0] == '/') {
            known->items[known->count++] =
                (struct known_folder){variable, memory_copy_text(path), existed != 0};
            return true;
        }
    }
    return false;
}

char *known_folders_read(const char *record, struct known_folders *known)
{
    struct stat status;
    known->count = 0;
    if (lstat(record, &status) != 0 && error_is_out_of_reach(errno)) {
        return NULL;
    }
    struct document document;
    if (document_load(&document, record) && document.found) {
        const json_t *const list = json_object_get(document.root, "folders");
        bool valid =
            json_integer_value(json_object_get(document.root, "version")) == RECORD_VERSION &&
            json_is_array(list);
        for (size_t index = 0; valid && index < json_array_size(list); index++) {
            valid = read_entry(json_array_get(list, index), known);
        }
        if (!valid) {
            document_reject(&document, (struct place){0},
                            "this record is damaged, or is from a later Sonbal; remove it, and run "
                            "`sonbal doctor` in your shell to write it again");
        }
    }
    char *const problem = document.problem != NULL ? memory_copy_text(document.problem) : NULL;
    document_free(&document);
    return problem;
}

void known_folders_free(struct known_folders *known)
{
    while (known->count > 0) {
        free(known->items[--known->count].path);
    }
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && (io_is_absent(errno));
}

static void append_entry(json_t *list, const struct known_folder *folder)
{
    json_array_append_new(list, json_pack("{s:s,s:s,s:b}", "variable",
                                          folder_variable_names[folder->variable], "path",
                                          folder->path, "existed", folder->existed));
}

/* Returns the list that the record should hold, or NULL if it holds that already. A record that
 * cannot be read is left for its reader to report, since replacing it would lose its folders. */
static json_t *revise(const char *record, const struct known_folder *seen)
{
    struct known_folders known;
    char *const problem = known_folders_read(record, &known);
    json_t *const list = json_array();
    bool listed = false;
    bool changed = false;
    for (size_t index = 0; index < known.count; index++) {
        const struct known_folder *const old = &known.items[index];
        if (old->variable == seen->variable && strcmp(old->path, seen->path) == 0) {
            listed = true;
            changed |= old->existed != seen->existed;
            append_entry(list, seen);
        } else if (old->variable == seen->variable && is_missing(old->path)) {
            changed = true;
        } else {
            append_entry(list, old);
        }
    }
    if (!listed) {
        append_entry(list, seen);
    }
    const bool needed = problem == NULL && (changed || !listed);
    known_folders_free(&known);
    free(problem);
    if (!needed) {
        json_decref(list);
    }
    return needed ? list : NULL;
}

/* Returns NULL, or why the record could not be written. */
static const char *save(const char *record, json_t *list)
{
    if (json_array_size(list) > KNOWN_FOLDERS_MAX) {
        return "the record is full";
    }
    json_t *const root = json_pack("{s:i,s:O}", "version", RECORD_VERSION, "folders", list);
    char *const text = value_as_file(root, 2);
    const char *const fault =
        locked_file_replace(record, bytes_of_text(text), 0600) ? NULL : strerror(errno);
    free(text);
    json_decref(root);
    return fault;
}

/* Another process may be adding a folder too, so the record is read again under the lock. */
static const char *update(const char *record, const struct known_folder *seen)
{
    char *const folder = path_parent(record);
    char *const lock_path = text_format("%s.lock", record);
    int lock = io_make_folders(folder, 0700) ? locked_file_lock(lock_path) : -1;
    const char *fault = lock < 0 ? strerror(errno) : NULL;
    json_t *const list = lock >= 0 ? revise(record, seen) : NULL;
    if (list != NULL) {
        fault = save(record, list);
    }
    json_decref(list);
    io_close(&lock);
    free(lock_path);
    free(folder);
    return fault;
}

void known_folders_add(const char *record, enum folder_variable variable, const char *folder)
{
    const struct known_folder seen = {variable, memory_copy_text(folder), !is_missing(folder)};
    const char *fault = "its name is not UTF-8";
    if (text_is_valid(bytes_of_text(folder))) {
        json_t *const list = revise(record, &seen);
        fault = list != NULL ? update(record, &seen) : NULL;
        json_decref(list);
    }
    if (fault != NULL && seen.existed) {
        log_warning("%s: cannot record %s: %s; a client that drops %s will not find that folder, "
                    "so name it with --config-dir or --state-dir in the client's settings",
                    record, folder, fault, folder_variable_names[variable]);
    }
    free(seen.path);
}
