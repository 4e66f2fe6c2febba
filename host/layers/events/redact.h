/* Keeps credentials out of the text that the event log stores. */
#ifndef HOST_LAYERS_EVENTS_REDACT_H
#define HOST_LAYERS_EVENTS_REDACT_H

#include <jansson.h>

/* Has a value masked wherever it appears from now on. The text is copied. */
void redact_add_secret(const char *value);

/* The start of `text`, without what looks like a credential. Returns a new reference. */
json_t *redact_text(const char *text);

#endif
