/* The connections that one command was refused. A zeroed one is empty. */
#ifndef RUNTIME_EGRESS_REFUSALS_H
#define RUNTIME_EGRESS_REFUSALS_H

#include "runtime/egress/rules.h"

enum { REFUSALS_MAX = 32 };

/* Both lists have one entry for each of the first REFUSALS_MAX distinct targets. */
struct refusals {
    struct strings targets;      /* host:port, or a name that was only looked up. */
    struct strings explanations; /* A line with the target, the cause and how to allow it. */
    bool overflowed;
};

/* Each returns the explanation, which the caller frees. It ends with the `sonbal allow` line. */
char *refusal_explain(const struct endpoint *target, struct host_ruling ruling);
char *refusal_word(const struct endpoint *target, const char *cause, const char *allow_options);

void refusals_add(struct refusals *refusals, const struct endpoint *target,
                  const char *explanation);
void refusals_free(struct refusals *refusals);

#endif
