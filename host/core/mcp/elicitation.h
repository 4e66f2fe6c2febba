/* Puts a question to the user of an MCP client, through a tool call that waits for its outcome.
 *
 * A question and a call meet by their topic, which is the serial number of the work concerned. In
 * the revisions with sessions, the server sends an elicitation/create request while the call waits.
 * In the stateless revision it answers the call with "input_required", lets the tool go on, and
 * gives the tool's result to the client's repeated call. */
#ifndef HOST_CORE_MCP_ELICITATION_H
#define HOST_CORE_MCP_ELICITATION_H

#include "host/core/mcp/request.h"

enum { ELICITATION_DECLINED = -1 };

/* Embedded in whatever asks. It must last until on_forgotten. */
struct elicitation_observer {
    /* At most once, also after elicitation_close: an index into the choices, or
     * ELICITATION_DECLINED. A dismissed form, an error and an invalid reply are no answer. */
    void (*on_answer)(struct elicitation_observer *observer, int choice);
    /* Once, and last; during elicitation_close or later. */
    void (*on_forgotten)(struct elicitation_observer *observer);
};

struct elicitation;

/* `message` is copied, and is UTF-8. `choices` ends with NULL, and it and `legend`, which explains
 * the choices, must stay valid. Nobody is asked until the question has a topic. */
struct elicitation *elicitation_open(const char *message, const char *const *choices,
                                     const char *legend, struct elicitation_observer *observer);

/* Lets a call on this topic carry the question. It is put to one client, once. */
void elicitation_add_topic(struct elicitation *elicitation, uint64_t topic);

/* The question needs no answer any more. A client that shows it is told, if it can be. */
void elicitation_close(struct elicitation *elicitation);

/* The rest is for the other files of this folder. */

/* Whether a client's declared capabilities include forms. */
bool elicitation_is_declared(const json_t *capabilities);

/* Before a call starts: lets it carry questions, if its client can show them. */
void elicitation_enlist(struct request *request, const json_t *params);

/* Whether a call repeats one that asked for input. If so, this serves it. */
bool elicitation_resume(struct request *request, const struct tool *tool, const json_t *params);

/* Takes a client's response to a request of the server's. It ignores any that it did not ask for.
 */
void elicitation_take_response(const struct request *request, const json_t *message);

/* Puts each question that a waiting call can now carry. */
void elicitation_review(void);

/* A request is about to be freed. */
void elicitation_drop(struct request *request);

#endif
