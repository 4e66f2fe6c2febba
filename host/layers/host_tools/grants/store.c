#include "host/layers/host_tools/grants/store.h"

#include "host/base/config/folders.h"
#include "host/base/config/settings.h"
#include "host/base/json/value.h"
#include "host/layers/events/events.h"
#include "host/layers/host_tools/grants/program.h"
#include "host/layers/host_tools/grants/shim_folder.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { STORE_VERSION = 1, GRANTS_MAX = 2048 };

static char *store_path(void)
{
    return text_format("%s/grants.json", folders()->state);
}

enum change_kind {
    CHANGE_REPLACE, /* It waits for the lock. */
    CHANGE_TRY_ADD,
};

static int lock_store(enum change_kind kind, struct grant_change *change)
{
    char *const path = text_format("%s/grants.lock", folders()->state);
    const int lock = !io_make_folders(folders()->state, 0700) ? -1
                     : kind == CHANGE_REPLACE                 ? locked_file_lock(path)
                                                              : locked_file_try_lock(path);
    if (lock < 0) {
        change->busy = errno == ETIMEDOUT;
        change->problem = text_format("%s: the grants stay as they were: %s; %s", path,
                                      locked_file_lock_error(errno),
                                      change->busy ? "end or resume that process, and try again"
                                                   : "name another folder with --state-dir");
    }
    free(path);
    return lock;
}

static bool read_document(struct document *document, struct grants *all)
{
    static const char *const keys[] = {"version", "grants", NULL};
    json_t *list = NULL;
    if (json_integer_value(json_object_get(document->root, "version")) != STORE_VERSION) {
        return document_reject(document, (struct place){document->root, "version", 0},
                               "this is not version %d of the grants; upgrade Sonbal, or move the "
                               "file away and grant the tools again",
                               STORE_VERSION);
    }
    bool valid = document_check_keys(document, document->root, keys) &&
                 document_array(document, document->root, "grants", &list);
    for (size_t index = 0; valid && index < json_array_size(list); index++) {
        struct grant grant;
        valid = grant_from_json(document, json_array_get(list, index), &grant);
        if (valid) {
            grants_take(all, &grant);
        }
        grant_free(&grant);
    }
    return valid;
}

static char *load(struct grants *all)
{
    char *const path = store_path();
    struct document document;
    const bool valid =
        document_load(&document, path) && (!document.found || read_document(&document, all));
    char *const problem = valid ? NULL : memory_copy_text(document.problem);
    document_free(&document);
    free(path);
    return problem;
}

static void add_built_in(const char *root, struct grants *grants)
{
    char *problem = NULL;
    char *const path = program_find(GH_NAME, root, &problem);
    if (path != NULL) {
        grants_take(grants, &(struct grant){.name = memory_copy_text(GH_NAME),
                                            .path = path,
                                            .scope = GRANT_BUILT_IN,
                                            .timeout_ms = GRANT_TIMEOUT_MS});
    }
    free(problem);
}

char *grants_in_force(const char *root, const char *name, struct grants *grants)
{
    struct grants all = {0};
    char *const problem = load(&all);
    for (enum grant_scope scope = GRANT_PROJECT; problem == NULL && scope <= GRANT_GLOBAL;
         scope++) {
        for (struct grant *each = all.items; each != NULL && each < all.items + all.count; each++) {
            if (each->name == NULL || each->scope != scope || !grant_covers(each, root) ||
                (name != NULL && strcmp(each->name, name) != 0)) {
                continue;
            }
            struct grant *const nearer = grants_find(grants, each->name);
            if (nearer != NULL) {
                grant_inherit_denials(nearer, each);
            } else {
                grants_take(grants, each);
            }
        }
    }
    if (problem == NULL && settings()->host_tools.gh &&
        (name == NULL || strcmp(name, GH_NAME) == 0) && grants_find(grants, GH_NAME) == NULL) {
        add_built_in(root, grants);
    }
    grants_free(&all);
    return problem;
}

void grants_stamp(struct stamps *stamps)
{
    char *const path = store_path();
    stamps_add(stamps, path, STAMP_CONTENTS);
    free(path);
    if (settings()->host_tools.gh) {
        program_stamp(GH_NAME, stamps);
    }
}

/* Takes the reference to `list`, and adds its grants to `all`. */
static char *save(json_t *list, struct grants *all)
{
    char *const path = store_path();
    const size_t count = json_array_size(list);
    json_t *const root = json_pack("{s:i,s:o}", "version", STORE_VERSION, "grants", list);
    char *const text = value_as_file(root, 1);
    /* What is written must be something that can be read again. */
    struct document document;
    const bool fits = document_parse(&document, path, bytes_of_text(text)) &&
                      strlen(text) <= DOCUMENT_BYTES_MAX && count <= GRANTS_MAX &&
                      read_document(&document, all);
    const bool saved = fits && locked_file_replace(path, bytes_of_text(text), 0600);
    char *const problem =
        !fits ? text_format("%s: there would be over %d grants or 1 MiB of them; remove some", path,
                            GRANTS_MAX)
        : !saved ? text_format("%s: cannot save the grants, which stay as they were: %s; make "
                               "room there, or correct the folder's permissions",
                               path, strerror(errno))
                 : NULL;
    document_free(&document);
    free(text);
    json_decref(root);
    free(path);
    return problem;
}

static bool is_chosen(const struct grant *grant, const char *project, const char *name)
{
    const bool same_scope =
        project == NULL ? grant->scope == GRANT_GLOBAL
                        : grant->scope == GRANT_PROJECT && strcmp(grant->project, project) == 0;
    return same_scope && (name == NULL || strcmp(grant->name, name) == 0);
}

/* Puts the denials of `replaced` into the stored form `added`. */
static char *keep_denials(json_t *added, const struct grant *replaced)
{
    json_t *const deny = json_object_get(added, "deny");
    for (size_t index = 0; index < replaced->deny.count; index++) {
        json_t *const pattern = json_string(replaced->deny.items[index]);
        size_t at = 0;
        while (at < json_array_size(deny) && !json_equal(json_array_get(deny, at), pattern)) {
            at++;
        }
        if (at == json_array_size(deny)) {
            json_array_append(deny, pattern);
        }
        json_decref(pattern);
    }
    return json_array_size(deny) <= GRANT_LIST_MAX
               ? NULL
               : text_format("with its earlier ones, %s would have over %d deny patterns; run "
                             "`sonbal tools rm`, and add it with patterns joined by |",
                             replaced->name, GRANT_LIST_MAX);
}

/* Drops the chosen grants and appends `added`, whose reference it takes, if that is not NULL. */
static struct grant_change change_store(const char *project, const char *name, json_t *added,
                                        enum change_kind kind)
{
    struct grant_change change = {.grants = json_array()};
    struct grants all = {0};
    json_t *const kept = json_array();
    int lock = lock_store(kind, &change);
    if (lock >= 0) {
        change.problem = load(&all);
    }
    bool covered = false;
    for (size_t index = 0; change.problem == NULL && index < all.count; index++) {
        const struct grant *const each = &all.items[index];
        const bool chosen = is_chosen(each, project, name);
        json_array_append_new(chosen ? change.grants : kept, grant_to_json(each));
        change.problem = chosen && added != NULL ? keep_denials(added, each) : NULL;
        covered = covered || chosen || is_chosen(each, NULL, name);
    }
    if (added != NULL) {
        json_array_clear(change.grants);
        if (kind == CHANGE_REPLACE || !covered) {
            json_array_append(change.grants, added);
        }
        json_array_append_new(kept, added);
    }
    if (change.problem == NULL && json_array_size(change.grants) > 0) {
        grants_free(&all);
        change.problem = save(json_incref(kept), &all);
        if (change.problem == NULL && !shim_folders_update(project, &all, &change.servers)) {
            change.missed = errno;
        }
    }
    io_close(&lock);
    json_decref(kept);
    grants_free(&all);
    return change;
}

static struct grant_change add(const struct grant *grant, enum change_kind kind)
{
    char *const problem = grant_check(grant);
    json_t *const added = problem == NULL ? grant_to_json(grant) : NULL;
    if (added != NULL) {
        return change_store(grant->project, grant->name, added, kind);
    }
    return (struct grant_change){
        .problem = problem != NULL ? problem
                                   : memory_copy_text("a path or pattern of the grant is not "
                                                      "UTF-8; rename or rewrite it"),
    };
}

struct grant_change grants_add(const struct grant *grant)
{
    return add(grant, CHANGE_REPLACE);
}

struct grant_change grants_try_add(const struct grant *grant)
{
    return add(grant, CHANGE_TRY_ADD);
}

struct grant_change grants_remove(const char *project, const char *name)
{
    return change_store(project, name, NULL, CHANGE_REPLACE);
}

void grant_change_record(const struct grant_change *change, const char *event)
{
    for (size_t index = 0; change->problem == NULL && index < json_array_size(change->grants);
         index++) {
        json_t *const grant = json_array_get(change->grants, index);
        json_t *const fields = json_copy(grant);
        json_object_del(fields, "project");
        events_record(event, value_member(grant, "project", NULL), fields);
    }
}

void grant_change_free(struct grant_change *change)
{
    free(change->problem);
    json_decref(change->grants);
    strings_free(&change->servers);
    *change = (struct grant_change){0};
}
