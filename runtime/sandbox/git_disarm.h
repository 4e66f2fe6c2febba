/* Leaves a git folder that commands can write with nothing that the user's git would run.
 *
 * Nothing is deleted. A file or folder gets ".sandbox" added to its name, and settings that are not
 * harmless move to config.sandbox. They stay in force inside, because `config` then includes that
 * file, and `hooks` becomes a link to hooks.sandbox, each by a path under GIT_INSIDE. No mount is
 * needed, so commands can still move or remove the repository. */
#ifndef RUNTIME_SANDBOX_GIT_DISARM_H
#define RUNTIME_SANDBOX_GIT_DISARM_H

#include "runtime/sandbox/git_places.h"
#include "runtime/sandbox/places.h"

/* Inside, a link to "/". On the host it does not exist, and git passes over what is missing. */
#define GIT_INSIDE SANDBOX_FOLDER "/inside"

struct git_disarming {
    const struct git_places *places;
    const char *relative_hooks; /* The user's global core.hooksPath, if it is relative. */
    bool may_wait;              /* For a git that is changing the settings at this moment. */
    bool has_waited;            /* So it has to be tried again. */
    struct strings moved;       /* The path of each thing that now holds only inside. */
};

/* `folder` is the open git folder at the real `path`. Each of these records a failure if it cannot
 * tell, and has the path cache notice the next change to what it has read. If a command
 * made it, its settings also override `relative_hooks` with a path that leads there only inside. */
void git_disarm(struct git_disarming *disarming, const char *path, int folder, bool is_made);

/* Whether git_disarm would take anything away. */
bool git_is_armed(const struct git_places *places, const char *path, int folder);

/* For a guarded folder in which a program has replaced the link `name` with a file while commands
 * ran: takes that file's settings, less those that are new and not harmless, and links it again. */
void git_disarm_replaced(struct git_disarming *disarming, const char *path, int folder,
                         const char *name);

/* Adds ".sandbox" to the name at the real `path`. */
void git_set_aside(struct git_disarming *disarming, const char *path);

#endif
