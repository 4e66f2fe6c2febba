#include "trust.h"

#include "net/key_file.h"

#include <openssl/x509v3.h>
#include <stdlib.h>

static void read_authorities(SSL_CTX *trust, struct net_settings *file, const char *config_path)
{
    char *const path = net_settings_path(file, "ca_file", config_path);
    if (SSL_CTX_set_default_verify_paths(trust) != 1) {
        net_settings_reject(file, NULL, "cannot set up TLS: %s; check OpenSSL's configuration",
                            net_tls_error());
    } else if (path != NULL && SSL_CTX_load_verify_file(trust, path) != 1) {
        net_settings_reject(
            file, "ca_file",
            "cannot load ca_file %.400s: %s; name a readable file of PEM certificates", path,
            net_tls_error());
    }
    free(path);
}

static void read_identity(SSL_CTX *trust, struct net_settings *file, const char *certificate,
                          const char *key)
{
    struct stat status;
    const char *const exposure = stat(key, &status) == 0 ? net_key_file_problem(&status) : NULL;
    if (SSL_CTX_use_certificate_chain_file(trust, certificate) != 1) {
        net_settings_reject(file, "client_certificate",
                            "cannot load client_certificate %.400s: %s; name a readable PEM file "
                            "with the certificate first, then its chain",
                            certificate, net_tls_error());
    } else if (exposure != NULL) {
        net_settings_reject(file, "client_key", "client_key %.400s %s; %s", key, exposure,
                            net_key_file_cure);
    } else if (SSL_CTX_use_PrivateKey_file(trust, key, SSL_FILETYPE_PEM) != 1 ||
               SSL_CTX_check_private_key(trust) != 1) {
        net_settings_reject(file, "client_key",
                            "cannot use client_key %.400s: %s; name the certificate's own key, as "
                            "readable PEM with no pass phrase",
                            key, net_tls_error());
    }
}

SSL_CTX *trust_read(struct net_settings *file, const char *config_path, bool secure)
{
    char *const certificate = net_settings_path(file, "client_certificate", config_path);
    char *const key = net_settings_path(file, "client_key", config_path);
    SSL_CTX *const trust = secure ? net_tls_context() : NULL;
    if (trust != NULL) {
        read_authorities(trust, file, config_path);
    } else if (secure) {
        net_settings_reject(file, NULL, "cannot set up TLS: %s; check OpenSSL's configuration",
                            net_tls_error());
    }
    if ((certificate == NULL) != (key == NULL)) {
        net_settings_reject(file, key == NULL ? "client_certificate" : "client_key",
                            "mutual TLS needs both client_certificate and client_key; give both, "
                            "or neither");
    } else if (key != NULL && !secure) {
        net_settings_reject(file, "client_certificate",
                            "client_certificate needs TLS; use https in base_url");
    } else if (key != NULL && trust != NULL) {
        read_identity(trust, file, certificate, key);
    }
    free(certificate);
    free(key);
    return trust;
}

/* libcurl checks the name too, but only after the handshake has shown the client's certificate. */
static bool expect_host(SSL_CTX *connection, const char *host)
{
    X509_VERIFY_PARAM *const rules = SSL_CTX_get0_param(connection);
    X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(rules, host) == 1 ||
           X509_VERIFY_PARAM_set1_host(rules, host, 0) == 1;
}

bool trust_apply(SSL_CTX *trust, SSL_CTX *connection, const char *host)
{
    X509 *const certificate = SSL_CTX_get0_certificate(trust);
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_set_options(connection, SSL_CTX_get_options(trust));
    /* libcurl obeys SSLKEYLOGFILE, with which a recording of the connection would yield the key. */
    SSL_CTX_set_keylog_callback(connection, NULL);
    return SSL_CTX_set1_verify_cert_store(connection, SSL_CTX_get_cert_store(trust)) == 1 &&
           expect_host(connection, host) &&
           (certificate == NULL ||
            (SSL_CTX_get0_chain_certs(trust, &chain) == 1 &&
             SSL_CTX_use_cert_and_key(connection, certificate, SSL_CTX_get0_privatekey(trust),
                                      chain, 1) == 1));
}
