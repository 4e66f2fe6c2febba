/* What sonbal-history can be asked to do; host/layers/history/helper.h describes the requests. Each
 * action returns the exit status. The store's problem, if it has one afterwards, is then logged. */
#ifndef HELPERS_HISTORY_ACTIONS_H
#define HELPERS_HISTORY_ACTIONS_H

#include <jansson.h>

/* For the user. */
int action_prepare(const json_t *request);
int action_clear(const json_t *request);
int action_history(const json_t *request);
int action_diff(const json_t *request);
int action_undo(const json_t *request);

/* For a client. Each prints a tool's result as an object, with its text in `text`. */
int action_list_changes(const json_t *request);
int action_undo_changes(const json_t *request);

#endif
