/* Edits the global sandbox.json, which is where the user opens the sandbox. All of this blocks, on
 * any thread, and logs nothing. Each `char *` is NULL or a problem, which the caller frees. */
#ifndef HOST_LAYERS_SANDBOX_GLOBAL_FILE_H
#define HOST_LAYERS_SANDBOX_GLOBAL_FILE_H

#include "host/base/config/document.h"

struct global_file {
    struct document document; /* The file in force. Edit its `root`. */
    char *destination;        /* Where it is saved: its own path, unless that is not this user's. */
    int lock;
    bool is_busy; /* Another process is editing it. */
};

/* Locks the file against other edits and loads it. Only with `wait` does it wait for the lock,
 * which a thread of libuv's pool must not do. Call global_file_close in either case. */
char *global_file_open(struct global_file *file, bool wait);

/* Replaces the file in one step. What was not edited keeps its text, and the file its mode. */
char *global_file_save(const struct global_file *file);

void global_file_close(struct global_file *file);

/* The length of the real folder that a key of "workspaces" names, if that is or holds `root`, and
 * otherwise 0. The user may have spelled it with "~", a last slash or a link. */
size_t global_file_covering_length(const char *key, const char *root);

/* The root's entry under "workspaces", or the top of the file for a NULL `root`. The first gives
 * NULL if there is none, and the second adds it. `root` is UTF-8. */
json_t *global_file_find_section(const struct document *document, const char *root);
json_t *global_file_obtain_section(struct document *document, const char *root);

/* The member `key` of `object`, which is `empty` if there was none. Takes the reference to `empty`.
 */
json_t *global_file_obtain(json_t *object, const char *key, json_t *empty);

#endif
