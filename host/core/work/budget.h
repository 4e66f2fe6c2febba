/* Keeps a result within result_budget, so that no client has to cut it.
 *
 * A client shows a model either the text or the fields, so each form has the whole budget. Sizes
 * are counted in UTF-8 bytes, which is never less than a client's count of characters. The fields
 * are measured as JSON, with every escape and with a space after each comma and colon. */
#ifndef HOST_CORE_WORK_BUDGET_H
#define HOST_CORE_WORK_BUDGET_H

#include "host/core/work/result.h"

/* The budget of a call that asked for more than result_budget. */
#define BUDGET_NONE SIZE_MAX

/* Embedded in what a tool needs to build its result. */
struct budget_draft {
    /* Builds the whole result, notes and cursor included, with at most `amount` units of content.
     * The tool chooses the unit: bytes, lines or entries. This is called several times, so it must
     * have no side effect. */
    struct result (*build)(const struct budget_draft *draft, size_t amount);
};

/* Returns the result for `most` if that fits, and otherwise for nearly the largest amount that
 * does. The amount is at least 1 unless `most` is 0, so that a reader always advances. A tool whose
 * result has a cursor must build it through this function. */
struct result budget_fit(size_t budget, size_t most, const struct budget_draft *draft);

/* Shortens the long strings and lists of a result that is over the budget, and adds a note that
 * says so. It leaves cursors whole, and the content that they count. call_finish calls this. */
void budget_enforce(size_t budget, struct result *result);

#endif
