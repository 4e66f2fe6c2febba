/* Decides from a request's head alone what becomes of it. It does no input or output. */
#ifndef SONBAL_HTTP_ADMISSION_H
#define SONBAL_HTTP_ADMISSION_H

#include "http/config.h"
#include "http/response.h"
#include "http/token.h"
#include "net/http.h"

/* Whether allowed_ips lets a peer in. */
bool admission_lists(const struct config *config, const struct address *peer);

/* Returns ANSWER_NONE for a request that goes to the host, and otherwise what to answer. Fills in
 * `response_options` either way. */
enum answer admission_judge(const struct config *config, const struct token *token,
                            const struct address *peer, const struct net_http *request,
                            struct response_options *response_options);

#endif
