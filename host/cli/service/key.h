/* The tunnel's key at rest: a file that only root can open, in a folder that only root can enter.
 */
#ifndef HOST_CLI_SERVICE_KEY_H
#define HOST_CLI_SERVICE_KEY_H

#include "runtime/base/buffer.h"

enum { KEY_BYTES_MAX = 4096 };

/* Each of these blocks, and returns false after logging the cause and the cure. */

/* Replaces the stored key in one step, and makes its folder if need be. Needs root. */
bool key_store(struct bytes key);

/* Whether a key is stored, and is root's alone. Needs root. */
bool key_check_stored(void);

/* The same, for a service that has been given the file as CREDENTIAL_DESCRIPTOR. */
bool key_check_inherited(void);

/* Whether another key that a service has inherited, which `path` names, is root's alone. */
bool key_check_descriptor(const char *path, int descriptor);

#endif
