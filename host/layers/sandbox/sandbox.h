/* The sandbox, as the rest of the host sees it. Every root here is a real path. */
#ifndef HOST_LAYERS_SANDBOX_SANDBOX_H
#define HOST_LAYERS_SANDBOX_SANDBOX_H

#include "host/core/work/layer.h"
#include "host/layers/sandbox/policy.h"
#include "host/layers/sandbox/reload.h"
#include "runtime/sandbox/places.h"

/* It admits first, so that later layers find the files fresh and can add to the sandbox. It leaves
 * WORK_FOR_HOST_TOOL alone. */
extern const struct layer sandbox_layer;

enum sandbox_state {
    SANDBOX_OFF,
    SANDBOX_ACTIVE,
    SANDBOX_APPLYING,
    SANDBOX_ERROR, /* A policy file is bad. */
    SANDBOX_UNAVAILABLE,
};

const char *sandbox_state_name(enum sandbox_state state);

/* Its pointers are valid until the loop next runs. */
struct sandbox_status {
    enum sandbox_state state;
    const char *problem;         /* The cause and the cure, in the last two states. */
    const struct policy *policy; /* NULL if a file is bad and has no earlier settings. */
};

/* For the command line, with the core open: runs the loop until the root's files have been read
 * and, if the sandbox is on, it has been tried. The state is never SANDBOX_APPLYING. */
struct sandbox_status sandbox_inspect(const char *root);

/* Embedded in whatever follows a root's policy. */
struct sandbox_watcher {
    /* A file has changed. */
    void (*on_change)(struct sandbox_watcher *watcher, const struct sandbox_status *status);
};

/* After sandbox_inspect. A root has at most one watcher, and NULL removes it. */
void sandbox_watch(const char *root, struct sandbox_watcher *watcher);

/* Starts to apply the policy files, as they are now, to every root that has a sandbox. */
void sandbox_reload(void);
bool sandbox_is_reloading(void);

/* The ports that this process has open on the host for the root. */
struct port_list sandbox_published_ports(const char *root);

/* What this process demands of all its work, whatever the files say. A zeroed one is nothing. */
struct sandbox_demands {
    bool always;       /* It is on, and `ifUnavailable` does not apply. */
    bool dependencies; /* The mode is at least COMMON_DEPENDENCIES, as an install step needs. */
    bool for_mcp;      /* `mcpSandboxing` decides whether it is on, and not `enabled` alone. */
};

/* May be called at any time, and applies from the next work or inspection on. */
void sandbox_demand(struct sandbox_demands demands);

/* Has `file` read along with sandbox.json, before any work is admitted. There is one such file, and
 * it must stay open. */
void sandbox_follow(struct reload_file *file);

/* Hides the files that a connector's settings name as its token or key. */
void sandbox_hide_named(const json_t *settings);

/* The folder on the host that is HOME in the root's sandbox. The caller frees it. */
char *sandbox_home(const char *root);

/* The rules of struct sandbox_spec under the policy that was last read. The caller frees them. */
struct strings sandbox_mount_rules(const char *root);

/* The absolute patterns, as in a deny rule, of all that the root's sandbox hides under the policy
 * that was last read. The caller frees the list. */
struct strings sandbox_hidden(const char *root);

/* Whether work that has passed this layer runs inside the sandbox. */
bool sandbox_covers(const struct work *work);

/* The live sandboxed work whose tree has this process, or NULL. */
const struct work *sandbox_find_work(pid_t process);

/* For a later layer's `admit`, if the sandbox covers the work: the policy that it does so with. */
const struct policy *sandbox_policy(const struct work *work);

/* For the same: the path of the global sandbox.json, for notes. */
const char *sandbox_settings_file(const struct work *work);

/* Whether work that the sandbox covers has the host's network. */
bool sandbox_has_host_network(const struct work *work);

/* For a later layer's `admit`, if the sandbox covers the work; that layer sets PATH itself. The
 * first shows the host's `source` read-only at `target`, even from Sonbal's own folders: a folder
 * follows later changes, and a socket at or under it can be connected to. The second shows the
 * running executable there. A target is a real path that nothing else in the sandbox shows. */
void sandbox_share(struct work *work, const char *source, const char *target);
void sandbox_share_executable(struct work *work, const char *target);

/* As sandbox_share, for a folder that belongs to this root alone and that commands can write. */
void sandbox_share_writable(struct work *work, const char *source, const char *target);

#endif
