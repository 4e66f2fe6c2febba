#include "host/core/work/workspace.h"

#include "host/base/config/settings.h"
#include "host/base/text/timestamp.h"
#include "host/core/work/layer.h"
#include "host/core/work/stale_token.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct workspace table[WORKSPACES_MAX];
static size_t count;
static struct workspace *locked;

/* Pairs of a root's real path and another spelling of it. */
static struct strings spellings;

static char *check_allowed(const char *path)
{
    if (locked != NULL && strcmp(locked->root.path, path) != 0) {
        return text_format("this server is locked to %s; use that root", locked->root.path);
    }
    return settings()->any_root || path_beneath_any(&settings()->allowed_roots, path)
               ? NULL
               : text_format("%s is not under allowed_roots in %s; choose a root that ping lists, "
                             "or have the operator add this one",
                             path, settings()->document.path);
}

char *workspace_check_root(const char *path)
{
    char *problem = check_allowed(path);
    for (const struct layer *const *layer = layers_in_use(); problem == NULL && *layer != NULL;
         layer++) {
        problem = (*layer)->check_root != NULL ? (*layer)->check_root(path) : NULL;
    }
    return problem;
}

struct workspace *workspace_find(const struct root *root)
{
    for (size_t index = 0; index < count; index++) {
        if (file_identity_equal(table[index].root.identity, root->identity)) {
            return &table[index];
        }
    }
    return NULL;
}

const struct workspace *workspace_at(size_t index)
{
    return index < count ? &table[index] : NULL;
}

/* The entry that a new workspace can take, which is the idlest once the table is full. */
static struct workspace *find_room(void)
{
    if (count < WORKSPACES_MAX) {
        return &table[count++];
    }
    struct workspace *idlest = NULL;
    for (size_t index = 0; index < count; index++) {
        struct workspace *const workspace = &table[index];
        if (workspace->live_work == 0 && (idlest == NULL || workspace->used_ms < idlest->used_ms)) {
            idlest = workspace;
        }
    }
    if (idlest != NULL) {
        *idlest = (struct workspace){.root.path = idlest->root.path, .alias = idlest->alias};
    }
    return idlest;
}

struct workspace *workspace_obtain(const struct root *root, const char *alias)
{
    struct workspace *workspace = workspace_find(root);
    workspace = workspace != NULL ? workspace : find_room();
    if (workspace == NULL) {
        return NULL;
    }
    /* A folder keeps its identity when it is renamed. Layers may hold an unchanged path. */
    if (workspace->root.path == NULL || strcmp(workspace->root.path, root->path) != 0) {
        free((char *)workspace->root.path);
        workspace->root.path = memory_copy_text(root->path);
    }
    workspace->root.identity = root->identity;
    free(workspace->alias);
    workspace->alias = memory_copy_text(alias);
    workspace->used_ms = io_now_ms();
    return workspace;
}

struct workspace *workspace_open(const char *folder, char **problem)
{
    struct root root = {0};
    char *const path = root_resolve(folder, &root.identity);
    if (path == NULL) {
        *problem =
            text_format("%s: %s; name a folder that this user can enter", folder, strerror(errno));
        return NULL;
    }
    root.path = path;
    *problem = workspace_check_root(path);
    struct workspace *const workspace = *problem == NULL ? workspace_obtain(&root, path) : NULL;
    if (workspace != NULL) {
        workspace->live_work++;
    } else if (*problem == NULL) {
        *problem = text_format("%d roots have live work; let some of it end", WORKSPACES_MAX);
    }
    free(path);
    return workspace;
}

void workspace_rotate(struct workspace *workspace, const struct secret *operation, uint64_t now_ms)
{
    /* A folder that was replaced has the same path, and its tokens are as stale. */
    for (size_t index = 0; index < count; index++) {
        if (strcmp(table[index].root.path, workspace->root.path) == 0) {
            stale_token_retire(&table[index]);
            table[index].token = table[index].operation = (struct secret){{0}};
            table[index].rotated_ms = now_ms;
        }
    }
    workspace->token = stale_token_make();
    workspace->operation = *operation;
    workspace->holder = *origin_current();
    workspace->held_since = timestamp_now();
    json_t *const fields = json_object();
    origin_describe(&workspace->holder, fields);
    layers_announce("token_rotated", workspace->root.path, fields);
}

const struct workspace *workspace_with_token_at(uint64_t path_hash)
{
    for (size_t index = 0; index < count; index++) {
        if (table[index].token.text[0] != '\0' &&
            text_hash(TEXT_HASH_START, table[index].root.path) == path_hash) {
            return &table[index];
        }
    }
    return NULL;
}

struct workspace *workspace_of_token(const char *token)
{
    if (token == NULL) {
        return locked != NULL && locked->rotated_ms == 0 ? locked : NULL;
    }
    for (size_t index = 0; index < count; index++) {
        if (secret_matches(&table[index].token, token)) {
            table[index].used_ms = io_now_ms();
            return &table[index];
        }
    }
    return NULL;
}

void workspace_lock(struct workspace *workspace)
{
    locked = workspace;
}

struct workspace *workspace_locked(void)
{
    return locked;
}

const char *workspace_locked_root(void)
{
    return locked != NULL ? locked->root.path : NULL;
}

void workspace_add_spelling(const char *root, const char *spelling)
{
    strings_add(&spellings, root);
    strings_add(&spellings, spelling);
}

const char *workspace_relative(const struct workspace *workspace, const char *path)
{
    const char *rest = path[0] == '/' ? path_beneath(workspace->root.path, path) : path;
    rest = rest != NULL ? rest : path_beneath(workspace->alias, path);
    for (size_t index = 0; rest == NULL && index < spellings.count; index += 2) {
        if (strcmp(spellings.items[index], workspace->root.path) == 0) {
            rest = path_beneath(spellings.items[index + 1], path);
        }
    }
    return rest != NULL ? rest : path;
}
