/* The descriptor that holds the operator's key, until a connector takes it. The host never reads
 * it. */
#ifndef HOST_CORE_CONNECTORS_CREDENTIAL_H
#define HOST_CORE_CONNECTORS_CREDENTIAL_H

#include <stdbool.h>

enum { CREDENTIAL_DESCRIPTOR = 3 };

/* Notes whether descriptor 3 is open. Call it before anything is opened. */
void credential_notice(void);

/* Uses a file instead. Returns false after logging the cause. */
bool credential_open(const char *path);

/* "descriptor 3", or the file's path. */
const char *credential_source(void);

/* The descriptor becomes the caller's. Gives -1 if there is none, or after logging that other users
 * have access to its file. */
int credential_take(void);

/* Whether a key was withheld for that reason. The server must then not start, because a connector
 * for which a key is optional would serve without one. */
bool credential_was_refused(void);

/* Closes one that nobody took. */
void credential_close(void);

#endif
