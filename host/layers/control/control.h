/* The control socket, through which the user's other programs ask a running server about itself.
 * It is the entry CONTROL_SOCKET in the server's folder. Each side sends one JSON object a line;
 * docs/status.md has the protocol. */
#ifndef HOST_LAYERS_CONTROL_CONTROL_H
#define HOST_LAYERS_CONTROL_CONTROL_H

#include "host/core/work/layer.h"

#define CONTROL_SOCKET "control"

enum { CONTROL_VERSION = 1 };

/* It admits nothing. It listens for as long as the process serves. */
extern const struct layer control_layer;

/* For the listener: notes the server's start, and returns a new object that answers `request`,
 * which is NULL for a line that is not JSON. */
void control_note_start(void);
json_t *control_answer(const json_t *request);

/* Adds to the array `servers` the status of each server that runs from the state folder `state`,
 * with that as its `state_dir`, and its `name`. One that does not answer in time has only those and
 * `problem`. Returns false and sets errno. It changes no file, so root may use it on a service's
 * folder. Blocks. */
bool control_query_all(const char *state, json_t *servers);

/* Has each of those servers apply the policy files as they are now, and waits a bounded time for
 * that. Returns how many did not confirm it. Blocks. */
size_t control_reload_all(const char *state);

/* Connects to the server of that name. Gives -1 and sets errno. */
int control_connect(const char *state, const char *name);

/* Returns the answer as a new object, or NULL if no whole one came in time. Blocks. */
json_t *control_ask(int connection, const json_t *request);

#endif
