/* What a connector can change in the process that it shares, noted so as to compare it later. */
#ifndef HOST_CLI_CHECK_FOOTPRINT_H
#define HOST_CLI_CHECK_FOOTPRINT_H

#include <stdbool.h>

enum { FOOTPRINT_SIGNALS = 32, FOOTPRINT_DESCRIPTORS = 1024 };

struct footprint {
    void (*handlers[FOOTPRINT_SIGNALS])(int);
    bool open[FOOTPRINT_DESCRIPTORS];
    unsigned threads;
};

void footprint_take(struct footprint *footprint);

/* The first signal whose handling has changed since, or 0. */
int footprint_changed_signal(const struct footprint *footprint);

/* How many descriptors have been opened since, and are still open. */
unsigned footprint_new_descriptors(const struct footprint *footprint);

/* Whether there are more threads than there were. It gives them half a second to end. */
bool footprint_has_new_threads(const struct footprint *footprint);

#endif
