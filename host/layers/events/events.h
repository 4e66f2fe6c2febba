/* The event log: one JSON line in the state folder for each thing that was done or refused. */
#ifndef HOST_LAYERS_EVENTS_EVENTS_H
#define HOST_LAYERS_EVENTS_EVENTS_H

#include "host/core/work/layer.h"

enum { EVENTS_VERSION = 1 };

/* It admits last. It records all work that settles: executions, file changes, refusals, and the
 * connections that the sandbox denied. */
extern const struct layer events_layer;

/* Records anything else, without blocking. `event` is a literal, `root` may be NULL, and the
 * reference to the object `fields` is taken. No field may hold a secret or a file's content. */
void events_record(const char *event, const char *root, json_t *fields);

/* A new object with the fields that say who asked for the work: its origin, and its job. */
json_t *events_sender(const struct work *work);

/* As events_record, for an event about work, which also gets the work's root, origin and job. */
void events_record_work(const char *event, const struct work *work, json_t *fields);

/* Has what was recorded written now rather than with the next batch, without waiting for that. */
void events_hurry(void);

/* Records nothing in this process. Call it before the first event. */
void events_silence(void);

/* A command line as the log keeps it: whole, but without what looks like a credential. Returns a
 * new reference. */
json_t *events_arguments(const struct strings *arguments);

/* Names the agent in each later event. The text is copied. events_agent gives it, or NULL. */
void events_set_agent(const char *name);
const char *events_agent(void);

/* Waits, for a bounded time, until what was recorded has been written. Closing the core does this;
 * a command that records without the core calls it before it returns. */
void events_flush(void);

#endif
