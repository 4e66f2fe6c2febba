/* Version managers, as far as they are alike: each keeps a tool's versions side by side in one
 * folder, which is called a store here, and a project names its version in a file. Every function
 * only reads files, and blocks. */
#ifndef HOST_LAYERS_PROJECT_VERSIONS_H
#define HOST_LAYERS_PROJECT_VERSIONS_H

#include "runtime/base/buffer.h"

/* Where a folder of programs lies, as STORE/VERSION/bin does. Both are NULL if it is in no store.
 */
struct version_place {
    char *store;
    char *version;
    bool is_managers; /* The store is named as a manager names one, so it holds nothing else. */
};

/* Goes by the spelling of the absolute `folder` alone. */
struct version_place versions_locate(const char *folder);
void version_place_free(struct version_place *place);

/* The folder of that version's programs, which the caller frees. */
char *versions_programs(const char *store, const char *version);

/* The program by which the store's tool is known, such as "python3"; or NULL. */
const char *versions_main_program(const char *store);

struct version_choice {
    char *version;      /* The name of an entry of the store, or NULL if none applies. */
    bool is_projects;   /* The project asked for it. */
    bool has_defaults;  /* The user has a file of default versions. */
    bool wants_system;  /* The project or the user asked for the system's program. */
    char *missing;      /* "FILE asks for VERSION", if that is not installed. */
    bool shims_heed_it; /* That file is one that this manager's own shims read. */
};

/* Chooses the version that the project at `root` asks for, else `current`, which may be NULL, else
 * the user's default. A project's text is only ever compared with the store's names. `config` is
 * the user's configuration folder. */
struct version_choice versions_choose(const char *store, const char *current, const char *root,
                                      const char *config);
void version_choice_free(struct version_choice *choice);

/* The name of the store's latest version, which the caller frees, or NULL. */
char *versions_newest(const char *store);

/* The folder of the Python from which the project's own .venv or venv was made, as the project
 * spells it; or NULL. It can be any path, so only compare it. The caller frees it. */
char *versions_python_of_project(const char *root);

#endif
