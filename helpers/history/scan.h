/* Compares the tree with the table `files`, keeps what is new, and adds each difference to a step.
 *
 * Commands can change the tree meanwhile. So every folder is opened by its name in an open parent,
 * and no symbolic link is ever followed. */
#ifndef HELPERS_HISTORY_SCAN_H
#define HELPERS_HISTORY_SCAN_H

#include "helpers/history/steps.h"
#include "runtime/base/buffer.h"

enum { SCAN_DEPTH_MAX = 400 };

struct scan;

/* Called now and then, outside a transaction's middle. Returns false to give up. */
typedef bool scan_progress_fn(const struct scan *scan);

struct scan {
    int root;
    struct step *step;             /* NULL for the first checkpoint, which makes none. */
    const struct strings *claimed; /* Optional. Paths to leave for a later checkpoint. */

    scan_progress_fn *on_progress; /* Optional. */

    /* The scan sets the rest. */
    uint64_t expected_entries;
    uint64_t entries;    /* How many it has looked at. */
    bool wants_all;      /* It found a change that can affect paths which nothing announced. */
    bool doubts_hidden;  /* A hidden file may have become public, as when an index changes. */
    bool overflowed;     /* There was no room even to name some new paths. */
    struct strings lost; /* The first few paths, each with a reason, that undo cannot restore. */
    struct buffer path;
    uint64_t batch_bytes;
};

/* Before a first scan: sets `expected_entries`, and finds the files that hidden links lead to,
 * which the scan could otherwise keep before it meets the link. It only lists folders, which is
 * quick. */
void scan_preview(struct scan *scan);

void scan_all(struct scan *scan);

/* Looks at one path, with flags from pending.h, and at any folder above it that has changed. */
void scan_path(struct scan *scan, const char *path, unsigned looks);

void scan_free(struct scan *scan);

/* Opens the folder `name` in `parent`, unless it is a link. */
int scan_open_folder(int parent, const char *name);

/* Opens the folder that holds `path`, unless a link lies on the way from `root`. */
int scan_open_parent(int root, const char *path);

#endif
