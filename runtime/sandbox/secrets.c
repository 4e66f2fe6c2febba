#include "runtime/sandbox/secrets.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_lines.h"
#include "runtime/sandbox/claims.h"
#include "runtime/sandbox/failure.h"
#include "runtime/sandbox/places.h"
#include "runtime/sandbox/resolve.h"
#include "runtime/sandbox/written.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each is a mount, which every command copies into its own namespace. */
enum { HIDDEN_MAX = 10 * 1000 };

/* The `round` of a file that the search found, and that needs no link to keep it listed. */
#define FOUND_BY_SEARCH UINT64_MAX

static struct {
    const char *root;
    struct strings shown;
    LIST_HEAD(, secret) list;
    void *by_path;    /* For tsearch. */
    uint64_t changes; /* The path cache's count at the last update. */
    uint64_t round;
    uint64_t version;
    bool is_current;
    bool doubts_all;
    bool any_awaits_git;
    bool any_committed;
    bool any_object;
} secrets;

void secrets_open(const char *root)
{
    secrets.root = root;
}

uint64_t secrets_version(void)
{
    return secrets.version;
}

const struct secret *secrets_first(void)
{
    return LIST_FIRST(&secrets.list);
}

bool secrets_any_committed(void)
{
    return secrets.any_committed;
}

static int compare_paths(const void *first, const void *second)
{
    return strcmp(((const struct secret *)first)->path, ((const struct secret *)second)->path);
}

static struct secret *find(const char *path)
{
    struct secret *const *const slot =
        tfind(&(struct secret){.path = (char *)path}, &secrets.by_path, compare_paths);
    return slot != NULL ? *slot : NULL;
}

static bool is_covered(const struct secret *secret)
{
    return secret->verdict == SECRET_HIDDEN || secret->verdict == SECRET_UNDECIDED;
}

bool secrets_hide(const char *path)
{
    const struct secret *const secret = find(path);
    return secret != NULL &&
           (is_covered(secret) || (secret->target != NULL && is_covered(secret->target)));
}

void secrets_doubt(const char *path)
{
    const struct secret *const secret = path != NULL ? find(path) : NULL;
    if (secret != NULL && secret->node != NULL) {
        path_node_unsurvey(secret->node);
    }
    secrets.doubts_all |= path == NULL;
    secrets.is_current = false;
}

void secrets_show(struct strings patterns)
{
    if (!strings_equal(&patterns, &secrets.shown)) {
        secrets_doubt(NULL);
    }
    strings_free(&secrets.shown);
    secrets.shown = patterns;
}

static bool is_shown(const char *path)
{
    bool shown = false;
    for (size_t index = 0; !shown && index < secrets.shown.count; index++) {
        shown = path_pattern_covers(secrets.shown.items[index], path);
    }
    return shown;
}

/* An entry outlasts its node if the name comes back, so that saving a file keeps its cover. */
static struct secret *adopt(struct path_node *node, enum secret_kind kind, uint64_t round)
{
    char *const path = path_node_path(node);
    struct secret *secret = find(path);
    if (secret == NULL) {
        secret = memory_zeroed(sizeof *secret);
        secret->path = memory_copy_text(path);
        secret->committed.path = secret->path;
        LIST_INSERT_HEAD(&secrets.list, secret, link);
        if (tsearch(secret, &secrets.by_path, compare_paths) == NULL) {
            memory_exhausted();
        }
    }
    if (secret->node != node || secret->round != FOUND_BY_SEARCH) {
        secret->kind = kind;
        secret->round = round;
    }
    if (secret->node != node) {
        path_node_unsurvey(node);
    }
    secret->node = node;
    node->referrer = &secret->node;
    free(path);
    return secret;
}

static void release_node(struct path_node *node)
{
    if (node->referrer != NULL) {
        *node->referrer = NULL;
        node->referrer = NULL;
    }
}

static void drop(struct secret *secret)
{
    if (secret->node != NULL) {
        release_node(secret->node);
    }
    secrets.version += is_covered(secret) || secret->target != NULL;
    tdelete(secret, &secrets.by_path, compare_paths);
    LIST_REMOVE(secret, link);
    buffer_free(&secret->copy);
    strings_free(&secret->links);
    free(secret->object);
    free(secret->path);
    free(secret);
}

/* Such as a database's folder that a container made. Trying to list it would make the path cache
 * poll for ever. */
static bool is_closed_to_commands(const struct path_node *folder)
{
    if ((folder->mode & S_IXOTH) != 0) {
        return false;
    }
    char *const path = path_node_path(folder);
    struct stat status;
    const bool is_closed = faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) != 0 && errno == EACCES &&
                           lstat(path, &status) == 0 && status.st_uid != geteuid();
    free(path);
    return is_closed;
}

/* `length` is that of the folder's path. Returns false if what the folder holds is not known. */
static bool search(struct path_node *folder, size_t length)
{
    bool is_known = path_node_list(folder, PATH_SELECT_FOLDERS);
    for (struct path_node *child = LIST_FIRST(&folder->children); child != NULL;
         child = LIST_NEXT(child, sibling)) {
        const size_t child_length = length + 1 + strlen(child->name);
        if (child->is_surveyed || child_length >= PATH_MAX) {
            continue;
        }
        path_node_look(child);
        const enum secret_kind kind = secret_kind_of_name(child->name);
        is_known &= child->error != EACCES;
        if (!S_ISDIR(child->mode)) {
            if (child->error == 0 && kind != SECRET_NONE) {
                adopt(child, kind, FOUND_BY_SEARCH);
            }
        } else if (secret_folder_is_exempt(child->name) || is_closed_to_commands(child) ||
                   search(child, child_length)) {
            release_node(child);
        } else {
            adopt(child, SECRET_WHOLE, FOUND_BY_SEARCH);
        }
    }
    folder->is_surveyed = is_known && sandbox_failure() == NULL;
    return is_known;
}

/* Takes `copy`, if there is one. */
static void decide(struct secret *secret, enum secret_verdict verdict, struct buffer *copy)
{
    const bool was_covered = is_covered(secret);
    const bool is_same =
        verdict == secret->verdict && (copy != NULL) == secret->has_copy &&
        (copy == NULL || bytes_equal(buffer_bytes(copy), buffer_bytes(&secret->copy)));
    if (!is_same) {
        free(secret->object);
        secret->object = NULL;
    }
    buffer_free(&secret->copy);
    secret->verdict = verdict;
    secret->has_copy = copy != NULL;
    if (copy != NULL) {
        secret->copy = *copy;
        *copy = (struct buffer){0};
    }
    secret->awaits_git = false;
    secrets.any_committed |= verdict == SECRET_COMMITTED;
    secrets.version += !is_same && (was_covered || is_covered(secret));
}

/* Returns whether it is not what it was. */
static bool read_again(struct secret *secret, struct buffer *contents)
{
    const bool was_read = secret->is_read;
    const uint64_t digest = secret->digest;
    /* A file that cannot be read cannot be watched, and trying would make the path cache poll. */
    if (S_ISREG(secret->node->mode) && faccessat(AT_FDCWD, secret->path, R_OK, AT_EACCESS) == 0) {
        path_node_depend_on_contents(secret->node);
    }
    secret->is_read = written_read(secret->path, contents, &secret->digest);
    return secret->is_read != was_read || secret->digest != digest;
}

static void judge_contents(struct secret *secret, struct bytes contents, bool has_changed)
{
    struct buffer rest = {0};
    const bool by_line = secret->kind == SECRET_LINES && secret->is_read;
    if (by_line && !secret_lines_remove(contents, &rest)) {
        decide(secret, SECRET_VISIBLE, NULL);
        buffer_free(&rest);
        return;
    }
    const struct repository *const repository = repository_holding(secret->path);
    const uint64_t stamp = repository != NULL ? repository->stamp : 0;
    const bool is_new = has_changed || secret->verdict == SECRET_VISIBLE;
    if (repository == NULL || !secret->is_read) {
        secret->is_in_head = false;
        decide(secret, SECRET_HIDDEN, rest.length > 0 ? &rest : NULL);
    } else if (is_new || stamp != secret->stamp) {
        /* HEAD's contents stay in the file's place until git has said otherwise. */
        if (is_new && (by_line || !secret->has_copy)) {
            decide(secret, SECRET_UNDECIDED, by_line ? &rest : NULL);
        }
        secret->awaits_git = secrets.any_awaits_git = true;
    }
    secret->stamp = stamp;
    buffer_free(&rest);
}

static void judge(struct secret *secret)
{
    struct buffer contents = {0};
    secret->mode = secret->node->mode;
    secret->node->is_surveyed = true;
    if (is_shown(secret->path) || claims_hold(secret->path)) {
        decide(secret, SECRET_VISIBLE, NULL);
        return;
    }
    const bool has_changed = read_again(secret, &contents);
    if (!secret->is_read && io_is_missing(secret->path)) {
        /* It has gone since it was found. Hiding it would pin its folder under a command. */
        secrets_doubt(secret->path);
    } else if (S_ISLNK(secret->mode) || S_ISSOCK(secret->mode) ||
               (secret->is_read &&
                (written_has(secret->digest) || secret_is_public(buffer_bytes(&contents))))) {
        decide(secret, SECRET_VISIBLE, NULL);
    } else {
        judge_contents(secret, buffer_bytes(&contents), has_changed);
    }
    buffer_free(&contents);
    path_cache_report_progress();
}

/* The file that the user's link leads to is a secret under any name. */
static void follow_link(struct secret *secret)
{
    struct resolved resolved = {0};
    const struct secret *target = NULL;
    if (S_ISLNK(secret->mode) && !claims_hold(secret->path) && !written_has(secret->digest) &&
        !is_shown(secret->path)) {
        resolve(secret->path, NULL, &resolved);
    }
    struct path_node *const node =
        resolved.found.count > 0 && !place_is_system(resolved.found.items[0])
            ? resolve_entry(resolved.found.items[0])
            : NULL;
    if (node != NULL && (S_ISREG(node->mode) || S_ISFIFO(node->mode)) &&
        !secret_name_is_example(node->name)) {
        target = adopt(node, secret->kind, secrets.round);
    }
    secrets.version += target != secret->target || resolved.links.count != secret->links.count;
    secret->target = target;
    strings_free(&secret->links);
    strings_extend(&secret->links, &resolved.links);
    resolved_free(&resolved);
}

static void judge_those_in_doubt(bool all)
{
    for (struct secret *secret = LIST_FIRST(&secrets.list); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        if (secret->node != NULL && (all || !secret->node->is_surveyed)) {
            path_node_look(secret->node);
            if (secret->node->error != 0) {
                release_node(secret->node);
            } else {
                judge(secret);
            }
        }
    }
}

static void refuse_too_many(void)
{
    struct strings hidden = {0};
    for (const struct secret *secret = secrets_first(); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        if (secret->verdict == SECRET_HIDDEN) {
            strings_add(&hidden, secret->path);
        }
    }
    char *const folder = find_fullest_folder(&hidden);
    sandbox_fail("more than %d files have to be hidden as secrets, mostly in %s/; remove them, or "
                 "name that folder under \"secrets\": {\"show\"} in the global sandbox.json",
                 HIDDEN_MAX, folder);
    free(folder);
    strings_free(&hidden);
}

/* Drops the entries that no name or link leads to, and checks how many are left. */
static void sweep(void)
{
    size_t hidden = 0;
    for (struct secret *secret = LIST_FIRST(&secrets.list); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        if (secret->target != NULL && secret->target->node == NULL) {
            secret->target = NULL;
        }
    }
    for (struct secret *secret = LIST_FIRST(&secrets.list), *next; secret != NULL; secret = next) {
        next = LIST_NEXT(secret, link);
        if (secret->node == NULL || secret->round < secrets.round) {
            drop(secret);
        } else {
            hidden += secret->verdict == SECRET_HIDDEN;
        }
    }
    if (hidden > HIDDEN_MAX) {
        refuse_too_many();
    }
}

void secrets_update(void)
{
    const uint64_t changes = path_cache_state().changes;
    if (secrets.is_current && changes == secrets.changes) {
        return;
    }
    const bool all = secrets.doubts_all;
    struct path_node *const root = resolve_entry(secrets.root);
    secrets.changes = changes;
    secrets.doubts_all = false;
    secrets.is_current = true;
    secrets.round++;
    if (root != NULL && S_ISDIR(root->mode) && !root->is_surveyed &&
        !search(root, strlen(secrets.root))) {
        sandbox_fail("cannot look in %s in order to hide its secrets; make it readable",
                     secrets.root);
    }
    judge_those_in_doubt(all);
    for (struct secret *secret = LIST_FIRST(&secrets.list); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        if (secret->node != NULL && (S_ISLNK(secret->mode) || secret->links.count > 0)) {
            follow_link(secret);
        }
    }
    judge_those_in_doubt(false);
    sweep();
    secrets.is_current &= sandbox_failure() == NULL;
}

static void conclude(struct secret *secret)
{
    struct committed_file *const committed = &secret->committed;
    secret->is_in_head = committed->is_found;
    if (committed->is_found &&
        written_digest(buffer_bytes(&committed->contents)) == secret->digest) {
        decide(secret, SECRET_COMMITTED, NULL);
    } else if (secret->kind == SECRET_LINES) {
        struct buffer contents = {0};
        struct buffer rest = {0};
        read_again(secret, &contents);
        secret_lines_remove(buffer_bytes(&contents), &rest);
        decide(secret, SECRET_HIDDEN, rest.length > 0 || committed->is_found ? &rest : NULL);
        buffer_free(&rest);
        buffer_free(&contents);
    } else {
        decide(secret, SECRET_HIDDEN, committed->is_found ? &committed->contents : NULL);
    }
    buffer_free(&committed->contents);
    committed->is_found = false;
}

/* Without a tree, this leaves those waiting that git must be asked about, and says if there are
 * any. */
static bool consult_repositories(const struct mount_tree *tree)
{
    bool any_left = false;
    struct secret *secret = NULL;
    struct committed_files waiting = SLIST_HEAD_INITIALIZER(waiting);
    for (secret = LIST_FIRST(&secrets.list); secret != NULL; secret = LIST_NEXT(secret, link)) {
        secret->repository = secret->awaits_git ? repository_holding(secret->path) : NULL;
    }
    for (struct secret *first = LIST_FIRST(&secrets.list); first != NULL;
         first = LIST_NEXT(first, link)) {
        const struct repository *const repository = first->repository;
        if (repository == NULL) {
            continue;
        }
        SLIST_INIT(&waiting);
        for (secret = first; secret != NULL; secret = LIST_NEXT(secret, link)) {
            if (secret->repository == repository) {
                SLIST_INSERT_HEAD(&waiting, &secret->committed, link);
                secret->repository = NULL;
            }
        }
        committed_keep_tracked(repository, &waiting);
        if (tree != NULL && !SLIST_EMPTY(&waiting)) {
            committed_read(repository, &waiting, tree);
        }
        for (struct committed_file *file = SLIST_FIRST(&waiting); tree == NULL && file != NULL;
             file = SLIST_NEXT(file, link)) {
            CONTAINER_OF(file, struct secret, committed)->is_tracked = any_left = true;
        }
    }
    for (secret = LIST_FIRST(&secrets.list); secret != NULL; secret = LIST_NEXT(secret, link)) {
        if (secret->awaits_git && !secret->is_tracked) {
            conclude(secret);
        }
        secret->is_tracked = false;
    }
    secrets.any_awaits_git = any_left;
    secrets.is_current = false;
    return any_left;
}

bool secrets_need_git(void)
{
    return secrets.any_awaits_git && consult_repositories(NULL);
}

void secrets_ask_git(const struct mount_tree *tree)
{
    consult_repositories(tree);
}

void secrets_name_objects(const struct mount_tree *tree)
{
    for (struct secret *secret = LIST_FIRST(&secrets.list); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        const struct repository *const repository =
            secret->has_copy && !secret->is_in_head && secret->object == NULL
                ? repository_holding(secret->path)
                : NULL;
        if (repository != NULL) {
            secret->object = repository_name_object(repository, buffer_bytes(&secret->copy), tree);
            secrets.any_object = true;
        }
    }
}

bool secrets_have_object(const char *name)
{
    const struct secret *secret = secrets.any_object && name[0] != '\0' ? secrets_first() : NULL;
    while (secret != NULL &&
           (secret->object == NULL || secret->is_in_head || strcmp(secret->object, name) != 0)) {
        secret = LIST_NEXT(secret, link);
    }
    return secret != NULL;
}

void secrets_note_move(const char *name)
{
    char *const part = text_format("/%s/", name);
    for (const struct secret *secret = secrets_first(); secret != NULL;
         secret = LIST_NEXT(secret, link)) {
        if (secret->verdict == SECRET_COMMITTED &&
            strstr(secret->path + strlen(secrets.root), part) != NULL) {
            written_add(secret->digest);
        }
    }
    free(part);
}
