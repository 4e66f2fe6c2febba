#include "net/tls.h"

#include <openssl/err.h>
#include <string.h>

static int no_pass_phrase(char *buffer, int size, int writing, void *user)
{
    (void)buffer, (void)size, (void)writing, (void)user;
    return -1;
}

SSL_CTX *net_tls_context(void)
{
    SSL_CTX *const context = SSL_CTX_new(TLS_method());
    if (context != NULL) {
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        /* HTTP's own framing shows a truncation, and many peers close without a close_notify. */
        SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CLEANSE_PLAINTEXT |
                                         SSL_OP_IGNORE_UNEXPECTED_EOF);
        SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_default_passwd_cb(context, no_pass_phrase);
    }
    return context;
}

bool net_tls_is_current(const X509 *certificate)
{
    return X509_cmp_current_time(X509_get0_notAfter(certificate)) > 0 &&
           X509_cmp_current_time(X509_get0_notBefore(certificate)) < 0;
}

const char *net_tls_error(void)
{
    const unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (ERR_GET_REASON(error) == ERR_R_INTERRUPTED_OR_CANCELLED) {
        return "it is locked with a pass phrase"; /* Only no_pass_phrase cancels anything. */
    }
    const char *const reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason != NULL ? reason : "an unknown TLS error";
}
