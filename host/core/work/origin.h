/* Who sent a call. It is only ever shown: a client chooses its own name, so nothing may depend on
 * it. */
#ifndef HOST_CORE_WORK_ORIGIN_H
#define HOST_CORE_WORK_ORIGIN_H

#include <jansson.h>

enum { ORIGIN_NAME_MAX = 128 };

/* Empty if it is unknown. */
struct origin_name {
    char text[ORIGIN_NAME_MAX + 1];
};

/* All of it is empty for work from the command line. */
struct origin {
    struct origin_name connector;
    struct origin_name peer;   /* The other end, as the connector knows it. */
    struct origin_name client; /* The name in MCP's clientInfo. */
};

/* The start of `text`, which may be NULL. */
struct origin_name origin_name_of(const char *text);

/* Sets `connector`, `peer` and `client` in `object`, where they are known. */
void origin_describe(const struct origin *origin, json_t *object);

/* The origin of the call whose handler is running, which work_create copies; otherwise an empty
 * one. call_start sets it, and passes NULL afterwards. */
const struct origin *origin_current(void);
void origin_set_current(const struct origin *origin);

#endif
