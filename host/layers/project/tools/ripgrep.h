/* Runs ripgrep in the sandbox, and collects what it finds in bounded memory. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_RIPGREP_H
#define HOST_LAYERS_PROJECT_TOOLS_RIPGREP_H

#include "host/core/tools/tool.h"
#include "host/core/work/work.h"
#include "host/layers/project/tools/ripgrep_output.h"

extern const struct parameter parameter_context;

/* A line that matches, a line of context, or in a listing, a file. */
struct hit {
    char *path; /* From the folder that was searched. */
    uint64_t line;
    struct buffer text;
    bool is_context;
};

enum hit_verdict { HIT_KEEP, HIT_SKIP, HIT_STOP };

/* Embed a zeroed one in the tool's own struct, and set the first three members. */
struct ripgrep {
    size_t matches_max;
    /* Judges each hit while the work runs, and may change its line. */
    enum hit_verdict (*judge)(struct ripgrep *ripgrep, const char *path, uint64_t *line);
    /* Once. It answers the call, and then calls ripgrep_free. */
    void (*on_done)(struct ripgrep *ripgrep);

    struct call *call;
    struct work *work;
    uint64_t context;
    struct hit *hits;
    size_t count;
    size_t match_count;
    bool is_truncated; /* There is at least one more match. */
    bool is_stopped;
    bool skipped_binary;
    struct ripgrep_output output;
    struct work_observer observer;
    struct pending pending;
};

/* Makes the work, with the call's `context`. The caller adds its own options and what to search.
 * With a NULL pattern it lists files. */
void ripgrep_prepare(struct ripgrep *ripgrep, struct call *call, const char *pattern);

void ripgrep_start(struct ripgrep *ripgrep, const char *token, uint64_t timeout_ms);

/* After on_done: forgets the hits, and makes the same work again, ready for ripgrep_start. */
void ripgrep_renew(struct ripgrep *ripgrep);

/* In on_done: returns true, and a result that says why, unless the search ran to its end or was
 * stopped on purpose. */
bool ripgrep_failed(const struct ripgrep *ripgrep, struct result *failure);

/* Adds a hit to the result's text after `prefix`, and returns its fields, all but the path. */
json_t *ripgrep_show(const struct hit *hit, const char *prefix, struct result *result);

void ripgrep_free(struct ripgrep *ripgrep);

#endif
