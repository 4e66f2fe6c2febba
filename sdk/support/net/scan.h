/* Finds where values lie in JSON text, in one pass and without allocating. It checks nothing: that
 * is for jansson, which knows neither where a value came from nor when to give up. */
#ifndef SONBAL_NET_SCAN_H
#define SONBAL_NET_SCAN_H

#include "net/bytes.h"

#include <stdbool.h>

/* Steps through the members of an object or the items of an array. */
struct scan {
    struct bytes rest;
    bool in_object;
    struct bytes key; /* With its quotes. */
    struct bytes value;
};

struct scan_size {
    size_t depth;
    size_t values;
};

struct scan_size scan_measure(struct bytes text);

/* Returns false unless `text` starts with an object or an array. */
bool scan_enter(struct scan *scan, struct bytes text);

/* Moves to the next value. Returns false at the end, or if the text ends inside that value. */
bool scan_next(struct scan *scan);

/* The value of the first member of `object` whose key is spelled `"name"`; empty if none is. */
struct bytes scan_member(struct bytes object, const char *name);

#endif
