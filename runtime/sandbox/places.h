/* Paths that mean something to every sandbox. */
#ifndef RUNTIME_SANDBOX_PLACES_H
#define RUNTIME_SANDBOX_PLACES_H

#include <stdbool.h>

/* Inside, what Sonbal adds is under this folder. */
#define SANDBOX_FOLDER "/run/sonbal"

/* A folder that commands can neither enter nor open up; see covers.h. */
#define SANDBOX_PINS SANDBOX_FOLDER "/pins"

/* The name of the filter that git has inside; see git_excludes.h. */
#define SANDBOX_GIT_FILTER "sonbal-hidden"

/* Where bubblewrap and git are looked for. No workspace can hold any of these. */
#define SYSTEM_PATH "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"

/* The host's folders that every sandbox can read, where they exist. It ends with NULL. */
extern const char *const system_folders[];

/* Whether the absolute `path` is in one of those, by its spelling alone. */
bool place_is_system(const char *path);

/* Whether showing the host's real `path` would cover what each sandbox has for itself. */
bool place_is_reserved(const char *path);

/* Whether writing to the real `path` would change a system folder as a whole, or SYSTEM_PATH. */
bool place_holds_system(const char *path);

#endif
