/* Finds the files in the root that have a secret's name, and decides which to hide. A file is
 * visible while a command is writing it, while it holds what a command wrote or what git's HEAD
 * has, if it holds only certificates, and where the user's settings show it.
 *
 * The search goes through the path cache, and visits again only the folders that have changed. */
#ifndef RUNTIME_SANDBOX_SECRETS_H
#define RUNTIME_SANDBOX_SECRETS_H

#include "runtime/files/secret_names.h"
#include "runtime/sandbox/committed.h"
#include "runtime/sandbox/path_cache.h"

enum secret_verdict {
    SECRET_VISIBLE,
    SECRET_COMMITTED, /* Visible, because it is what HEAD has. */
    SECRET_UNDECIDED, /* It has changed, and git has yet to be asked. */
    SECRET_HIDDEN,
};

struct secret {
    LIST_ENTRY(secret) link;
    char *path;
    enum secret_verdict verdict;
    bool has_copy; /* Commands are to find `copy` in its place, and otherwise nothing. */
    struct buffer copy;
    mode_t mode;
    enum secret_kind kind;
    bool is_in_head;

    /* For a symbolic link, which itself stays visible: the file that it leads to, or NULL, and the
     * links on the way. */
    const struct secret *target;
    struct strings links;

    /* The rest is secrets.c's. */
    struct path_node *node; /* NULL once the name has gone. */
    uint64_t round;         /* The last in which a link led to it. */
    bool is_read;
    uint64_t digest;
    uint64_t stamp; /* Of its repository, when git was asked. */
    bool awaits_git;
    char *object; /* What repository_name_object gave for `copy`, or NULL. */
    /* These three hold only while the repositories are consulted. */
    const struct repository *repository;
    bool is_tracked;
    struct committed_file committed;
};

/* `root` must stay. */
void secrets_open(const char *root);

/* Takes the absolute patterns of the files that the user shows. */
void secrets_show(struct strings patterns);

/* Has one file, or with NULL each, judged again by the next secrets_update. */
void secrets_doubt(const char *path);

/* Brings the verdicts up to date with the path cache, as far as that needs no git. It records a
 * failure if there are too many to hide. */
void secrets_update(void);

/* Decides about the files that no index names. Returns whether git must be asked about others. */
bool secrets_need_git(void);

/* Decides about the rest. */
void secrets_ask_git(const struct mount_tree *tree);

/* Grows whenever something that is to be covered changes. */
uint64_t secrets_version(void);

/* In no order; follow `link`. */
const struct secret *secrets_first(void);

/* Whether the file at this real path is hidden or may be, or is a link to such a file. */
bool secrets_hide(const char *path);

/* Learns under which names git would store the copies of files that HEAD lacks. The second says
 * whether `name` is one of those. */
void secrets_name_objects(const struct mount_tree *tree);
bool secrets_have_object(const char *name);

/* Whether any file is SECRET_COMMITTED. */
bool secrets_any_committed(void);

/* A command is about to move something of this name. If that is a folder, HEAD will lack the new
 * paths of its files, so those that commands can read now count as written by them. */
void secrets_note_move(const char *name);

#endif
