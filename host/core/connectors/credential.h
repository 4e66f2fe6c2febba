/* The descriptors that hold the operator's keys, until their connectors take them. The host never
 * reads one.
 *
 * A key is either named for a connector, or unnamed: descriptor 3, or a bare --credential-file. One
 * connector is chosen for the unnamed key and starts after all the others that could have been
 * meant. If one of those asks for a key, the start is ambiguous, and ends before any key is read.
 */
#ifndef HOST_CORE_CONNECTORS_CREDENTIAL_H
#define HOST_CORE_CONNECTORS_CREDENTIAL_H

#include <stdbool.h>
#include <stddef.h>

struct connector;

enum { CREDENTIAL_DESCRIPTOR = 3, CREDENTIALS_MAX = 16 };

/* Notes whether descriptor 3 is open. Call it before anything is opened. */
void credential_notice(void);

/* The PATH in a --credential-file of the form [CONNECTOR=]PATH. */
const char *credential_path_of(const char *argument);

/* The descriptor that a PATH such as /dev/fd/4 stands for, or -1. */
int credential_descriptor_of(const char *path);

/* Opens one such argument. Returns false after logging the cause. */
bool credential_open(const char *argument);

/* Gives each key its connector, and sorts `connectors` into the order in which they must start.
 * `will_start` is false for a diagnosis, in which a connector need not ask for a key that it uses.
 * Returns NULL, or the cause and the cure, which the caller frees. */
char *credential_assign(struct connector **connectors, size_t count, bool will_start);

/* Where the connector's key comes from: "descriptor 3", or a file's path. */
const char *credential_source(const struct connector *connector);

/* The descriptor becomes the caller's. Gives -1 if the connector has none, or after logging why it
 * is withheld. */
int credential_take(const struct connector *connector);

/* Whether a key was withheld. The server must then not start, because a connector for which a key
 * is optional would serve without one. */
bool credential_was_refused(void);

/* Moves each back to its start, for another server of the same supervisor. */
void credential_rewind(void);

/* Closes those that nobody took. */
void credential_close(void);

#endif
