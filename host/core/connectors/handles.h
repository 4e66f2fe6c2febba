/* The numbers by which connectors name the host's objects. A number is never given twice, so one
 * that is stale finds nothing. One lock guards the table, and all else that threads share. */
#ifndef HOST_CORE_CONNECTORS_HANDLES_H
#define HOST_CORE_CONNECTORS_HANDLES_H

#include "host/core/connectors/connector.h"

enum handle_kind { HANDLE_CLIENT, HANDLE_REQUEST, HANDLE_WATCH, HANDLE_TIMER };

/* Embedded in the object that it names. */
struct handle {
    uint64_t number; /* 0 while it is not in the table. */
    enum handle_kind kind;
    struct connector *owner;
};

void handles_lock(void);
void handles_unlock(void);

/* These need the lock. The limits on each kind of object bound the table. */
void handle_add(struct handle *handle, enum handle_kind kind, struct connector *owner);
void handle_remove(struct handle *handle);
struct handle *handle_find(uint64_t number, enum handle_kind kind, const struct connector *owner);

/* Steps through an owner's handles of one kind, from a `position` of 0. Gives NULL at the end. */
struct handle *handle_next(enum handle_kind kind, const struct connector *owner, size_t *position);

#endif
