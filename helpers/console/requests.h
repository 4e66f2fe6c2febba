/* What a page can ask for. page/types.d.ts describes the replies. */
#ifndef HELPERS_CONSOLE_REQUESTS_H
#define HELPERS_CONSOLE_REQUESTS_H

#include <jansson.h>

/* Returns a new object, with `error` if the request failed. `request` is NULL for a message that is
 * not JSON. Blocks for a bounded time, on any thread. */
json_t *requests_answer(const json_t *request);

#endif
