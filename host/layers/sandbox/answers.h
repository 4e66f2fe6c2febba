/* What the user has answered about access, for as long as this server runs. */
#ifndef HOST_LAYERS_SANDBOX_ANSWERS_H
#define HOST_LAYERS_SANDBOX_ANSWERS_H

#include "host/layers/sandbox/access.h"

/* `id` is the question's. Everything is copied. Past a bound, the oldest no is forgotten. */
void answers_add(const char *root, const struct access *access, const char *id, bool is_yes);

void answers_remove(const char *id);

/* Whether another yes can be kept. */
bool answers_have_room(void);

/* Whether the user said no to this, or to something that it includes. */
bool answers_refuse(const char *root, const struct access *access);

/* Grows whenever a yes is added or removed. */
uint64_t answers_version(void);

/* Opens in the root's policy all that has a yes. A deny rule still wins. */
void answers_apply(const char *root, struct policy *policy);

#endif
