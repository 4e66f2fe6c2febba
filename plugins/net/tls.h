/* OpenSSL contexts, for TLS 1.2 or later. Free them with SSL_CTX_free.
 */
#ifndef SONBAL_NET_TLS_H
#define SONBAL_NET_TLS_H

#include <openssl/ssl.h>
#include <stdbool.h>

/* Has no certificate yet: give it one with OpenSSL's calls. It never asks for a pass phrase. */
SSL_CTX *net_tls_context(void);

/* Whether the clock is within the certificate's dates. */
bool net_tls_is_current(const X509 *certificate);

/* Why this thread's last OpenSSL call failed. Clears OpenSSL's record of it. Never NULL. */
const char *net_tls_error(void);

#endif
