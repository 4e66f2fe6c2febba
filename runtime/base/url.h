/* Takes the user, the password and tokens out of the URLs in a text. */
#ifndef RUNTIME_BASE_URL_H
#define RUNTIME_BASE_URL_H

#include "runtime/base/buffer.h"

#define URL_ENDS " \t\r\n\"'<>"

/* Appends `text` up to the host of its first URL, without that URL's login, and returns where the
 * host starts. If there is no URL, it appends all and gives NULL. A login follows `mark`, and ends
 * with the last "@" before any of `ends`. ssh keeps its user, such as git@, which is no secret. */
const char *url_skip_login(const char *text, const char *mark, const char *ends,
                           struct buffer *kept);

/* For a package registry: appends the host and the path of a URL, without a token in that path, and
 * returns where the path ends. The host stays, so that no package comes from another in its place.
 */
const char *url_skip_tokens(const char *host, struct buffer *kept);

#endif
