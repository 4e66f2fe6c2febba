#include "runtime/sandbox/git_staging.h"

#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/committed.h"
#include "runtime/sandbox/covers.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAGINGS_MAX = 16 };

static struct staging {
    pid_t pid; /* Of the git that holds the index's lock, or 0. */
    char *own;
    struct buffer names; /* Of the hidden files, each with a NUL after it. */
} stagings[STAGINGS_MAX];

static void forget(struct staging *staging)
{
    free(staging->own);
    buffer_free(&staging->names);
    *staging = (struct staging){0};
}

static struct staging *find(pid_t pid)
{
    for (size_t index = 0; index < STAGINGS_MAX; index++) {
        if (stagings[index].pid == pid) {
            return &stagings[index];
        }
    }
    return NULL;
}

/* In the middle of a merge, HEAD's version would undo what the other side did to the file. */
static bool is_staging(const struct repository *repository)
{
    static const char *const merges[] = {"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD",
                                         "rebase-merge", "rebase-apply"};
    bool staging = path_has_entry(repository->own, "index.lock");
    for (size_t index = 0; index < COUNT_OF(merges); index++) {
        staging = staging && !path_has_entry(repository->own, merges[index]);
    }
    return staging;
}

/* Fills in `staging`. Returns whether the index may name one of the hidden files. */
static bool describe(struct staging *staging, const char *object, const struct strings *hidden)
{
    const struct repository *chosen = NULL;
    struct committed_file *const items = memory_zeroed((hidden->count + 1) * sizeof *items);
    struct committed_files files = SLIST_HEAD_INITIALIZER(files);
    bool is_certain = true;
    for (size_t index = 0; index < hidden->count; index++) {
        const struct repository *const repository = repository_holding(hidden->items[index]);
        char *const objects =
            repository != NULL ? text_format("%s/objects", repository->common) : NULL;
        if (objects != NULL && path_beneath(objects, object) != NULL && is_staging(repository)) {
            /* Two worktrees can share their objects. */
            is_certain &= chosen == NULL || chosen == repository;
            chosen = repository;
            const char *const name = path_beneath(repository->top, hidden->items[index]);
            buffer_append(&staging->names, name, strlen(name) + 1);
            items[index].path = hidden->items[index];
            SLIST_INSERT_HEAD(&files, &items[index], link);
        }
        free(objects);
    }
    if (chosen != NULL && is_certain) {
        staging->own = memory_copy_text(chosen->own);
        committed_keep_tracked(chosen, &files);
    }
    const bool is_named = is_certain && !SLIST_EMPTY(&files);
    free(items);
    return is_named;
}

void git_staging_answer_store(const struct trapped_write *write, const struct mount_tree *tree)
{
    for (struct staging *each = stagings; each < stagings + STAGINGS_MAX; each++) {
        if (each->pid != 0 && (each->pid == write->pid || kill(each->pid, 0) != 0)) {
            forget(each);
        }
    }
    struct staging *const staging = write->kind != WRITE_OPEN ? find(0) : NULL;
    char *const object = write_trap_locate(write, tree->top);
    struct strings hidden = covers_list_hidden(tree);
    if (staging != NULL && object != NULL && describe(staging, object, &hidden)) {
        staging->pid = write->pid;
        write_trap_skip(write);
    } else {
        if (staging != NULL) {
            forget(staging);
        }
        write_trap_answer(write, EPERM);
    }
    strings_free(&hidden);
    free(object);
}

bool git_staging_awaits(const struct trapped_write *write)
{
    return write->kind == WRITE_RENAME && write->pid != 0 && find(write->pid) != NULL &&
           strcmp(path_last_name(write->path), "index") == 0;
}

void git_staging_answer_index(const struct trapped_write *write, const struct mount_tree *tree)
{
    const struct staging *const staging = find(write->pid);
    char *const path = write_trap_locate(write, tree->top);
    char *const expected = text_format("%s/index", staging->own);
    const bool is_mended = path != NULL && strcmp(path, expected) == 0 &&
                           committed_reset(staging->own, buffer_bytes(&staging->names), tree);
    write_trap_answer(write, is_mended ? 0 : EPERM);
    free(expected);
    free(path);
}
