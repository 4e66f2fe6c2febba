/* What a root's servers remember about its repositories, in the root's store: GIT_STORES/NAME in
 * the state folder, named as its private home is.
 *
 * The file `record` there has the line "sonbal-git 1", and then entries that each end with NUL. An
 * entry is a kind, the identity of a git folder, a space and a path. */
#ifndef RUNTIME_GIT_RECORD_H
#define RUNTIME_GIT_RECORD_H

#include "runtime/base/buffer.h"

#define GIT_STORES "git-settings"

enum git_entry_kind {
    GIT_ENTRY_GUARDED = 'G', /* The user's, at this path. No command has been able to change it. */
    GIT_ENTRY_LINKED =
        'L', /* A guarded one's settings folder has this inode, in place of a path. */
    GIT_ENTRY_FORMER = 'F',    /* It was guarded, and commands can no longer reach it. */
    GIT_ENTRY_UNGUARDED = 'U', /* The user's, with only harmless settings. */
    GIT_ENTRY_MADE = 'M',      /* It appeared while commands ran. */
    GIT_ENTRY_ABSENT = 'A',    /* A guarded one would load this path, which was missing. */
};

/* Appends the entries. A missing record has none. Returns false, and sets errno, if the record
 * cannot be read or has another version. Blocks. */
bool git_record_load(const char *store, struct strings *entries);
bool git_record_save(const char *store, const struct strings *entries);

void git_record_add(struct strings *entries, enum git_entry_kind kind, const char *identity,
                    const char *path);

/* Whether there is such an entry. With NULL for `path`, any path will do. */
bool git_record_has(const struct strings *entries, enum git_entry_kind kind, const char *identity,
                    const char *path);

/* Gives every guarded repository git's own layout again, and removes the store. Returns false
 * after logging. Blocks. */
bool git_record_release(const char *store);

#endif
