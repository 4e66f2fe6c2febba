/* Lends a connector its output in memory that shows any use after the callback has returned. */
#ifndef HOST_CLI_CHECK_LOAN_H
#define HOST_CLI_CHECK_LOAN_H

#include <sonbal/connector.h>
#include <stdbool.h>

/* Returns a copy of `output`, its body and its session id. A read past the body's end crashes. */
const struct sonbal_output *loan_begin(const struct sonbal_output *output);

/* Poisons the latest copy. */
void loan_end(void);

/* Whether any copy was read or written after loan_end, since the last call of this. */
bool loan_was_abused(void);

#endif
