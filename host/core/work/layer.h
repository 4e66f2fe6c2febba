/* An opt-in layer on the launch path. Every member is optional, and all run on the loop thread. */
#ifndef HOST_CORE_WORK_LAYER_H
#define HOST_CORE_WORK_LAYER_H

#include "host/core/work/work.h"

struct layer {
    /* Once, after the settings are read; it may block. */
    void (*open)(void);
    /* Once in a server, after `open` and before the connectors start; it may block. */
    void (*serve)(void);
    /* Once in a server, in the loop's second turn, for what the first answers need not wait for. It
     * may block, as `serve` may. A server that is already stopping skips it. */
    void (*started)(void);
    /* Returns NULL if the real path may be a root; otherwise why not, which the caller frees. */
    char *(*check_root)(const char *path);
    /* Gets work that has passed the fence and holds a slot. Calls work_continue or work_refuse,
     * once, now or after a bounded wait, also if the work is cancelled meanwhile. */
    void (*admit)(struct work *work);
    /* Sees all work that settles, after its owner, also if it was refused before this layer. */
    void (*settle)(const struct work *work);
    /* Hears what layers_announce is given. */
    void (*observe)(const char *event, const char *root, json_t *fields);
    /* On a worker thread, unlike the rest. Returns a new object for the latest that is on record of
     * a job of any server, or NULL. It has `time` and the server's `pid`, and if the job has ended,
     * the fields of its ending. */
    json_t *(*find_job)(const char *id);
    /* Adds to the answer to `ping`. */
    void (*describe_server)(struct result *result);
    /* Once, if it was opened, when no work is live. */
    void (*close)(void);
};

/* Sets the layers, in the order in which they admit, before the core is opened. The list ends with
 * NULL, and must stay valid. Until this is called there are none. */
void layers_use(const struct layer *const *list);

const struct layer *const *layers_in_use(void);

/* Tells the layers of something other than work, such as a rotation. `event` is a literal, `root`
 * may be NULL, and the reference to the object `fields` is taken. */
void layers_announce(const char *event, const char *root, json_t *fields);

#endif
