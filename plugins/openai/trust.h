/* Whom the connector trusts, and the certificate by which it proves itself. The files are read
 * once, at the start, so that nothing a command writes later can change either. */
#ifndef SONBAL_OPENAI_TRUST_H
#define SONBAL_OPENAI_TRUST_H

#include "net/settings.h"
#include "net/tls.h"

/* Reads ca_file, client_certificate and client_key, and rejects what is wrong with them. The result
 * only holds what was read; free it with SSL_CTX_free. It is NULL if `secure` is false. */
SSL_CTX *trust_read(struct net_settings *file, const char *config_path, bool secure);

/* Gives all of that to the context that libcurl has made for a connection to `host`. */
bool trust_apply(SSL_CTX *trust, SSL_CTX *connection, const char *host);

#endif
