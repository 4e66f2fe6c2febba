/* Why a sandbox cannot be built. The launcher must outlive such a failure, so the first one is
 * recorded here, and whoever started the attempt reports it. */
#ifndef RUNTIME_SANDBOX_FAILURE_H
#define RUNTIME_SANDBOX_FAILURE_H

#include "runtime/base/memory.h"

#include <stdbool.h>

/* Records the cause and the cure, unless a failure came before. Returns false. */
bool sandbox_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, for a step that has set errno: "cannot ACTION OBJECT". */
bool sandbox_fail_to(const char *action, const char *object);

/* After a call about `path` has failed: records a failure if errno says nothing about the path
 * itself, because what is taken for missing is not protected. Returns whether it did. */
bool sandbox_fail_if_unsure(const char *path);

/* The recorded failure, or NULL. It fits an ending's detail. */
const char *sandbox_failure(void);
void sandbox_failure_clear(void);

#endif
