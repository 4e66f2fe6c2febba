/* libcurl's state for the whole process. */
#ifndef SONBAL_OPENAI_LIBCURL_H
#define SONBAL_OPENAI_LIBCURL_H

/* Call it before any other use of libcurl. Returns NULL, or what is wrong with this libcurl; call
 * libcurl_close either way. */
const char *libcurl_open(void);

void libcurl_close(void);

#endif
