/* The launcher's part in hiding secrets: it has the files judged (secrets.h) and covered
 * (covers.h) before each task and after each change, and answers commands' trapped writes. */
#ifndef RUNTIME_SANDBOX_HIDING_H
#define RUNTIME_SANDBOX_HIDING_H

#include "runtime/sandbox/init_table.h"

/* `root` must stay. `home` is the root's private home, or empty. */
void hiding_open(const char *root, const char *home);

/* Covers the secrets in the tree for a task that is about to start, as of the path cache's last
 * refresh. Returns false if a file moved meanwhile, or after recording a failure. */
bool hiding_prepare(struct mount_tree *tree, enum task_kind kind);

/* Puts back the covers of running tasks' files that the host has replaced. This and the next may be
 * called while the path cache is in use. */
void hiding_mend(void);

/* Takes one trapped write from a command, and answers it unless that needs the path cache. */
void hiding_take_write(struct init *init);

/* Does the same as hiding_prepare for the running tasks, and ends those for which it cannot. It
 * also answers the writes that are left. */
void hiding_keep_up(void);

/* When hiding_keep_up is next needed, if no descriptor says so first. */
uint64_t hiding_due_ms(void);

/* Notes what a command has written, once its processes are gone. */
void hiding_conclude(const struct init *init);

#endif
