#include "http/certificate.h"

#include "http/vpn.h"

#include "net/key_file.h"

#include <unistd.h>

static struct finding judge_plain(const struct config *config)
{
    const struct address_text address = address_format(&config->address);
    if (address_is_loopback(&config->address)) {
        return finding_make(SONBAL_CHECK_OK, NULL, "none is needed on loopback");
    }
    if (address_is_on_vpn(&config->address)) {
        return finding_make(SONBAL_CHECK_OK, NULL,
                            "none is needed: %s is on a WireGuard or Tailscale interface",
                            address.text);
    }
    if (config->allow_plaintext) {
        return finding_make(SONBAL_CHECK_OK, NULL, "there is none, as allow_plaintext permits");
    }
    return finding_make(
        SONBAL_CHECK_FAILED,
        "set tls_certificate and tls_key in http.json, or listen on 127.0.0.1 or on "
        "a WireGuard or Tailscale address, or set allow_plaintext if only a proxy "
        "that adds TLS can reach this address",
        "%s is not loopback and there is no TLS, so the token and every command "
        "would cross the network in the clear",
        address.text);
}

static struct finding unusable(const char *setting, const char *path, const char *cure)
{
    const char *const cause = net_tls_error();
    return finding_make(SONBAL_CHECK_FAILED,
                        access(path, R_OK) == 0 ? cure : "name a file that this user can read",
                        "cannot use %s %s: %s", setting, path, cause);
}

struct finding certificate_load(const struct config *config, SSL_CTX **context)
{
    const char *const path = config->tls_certificate;
    if (path == NULL) {
        *context = NULL;
        return judge_plain(config);
    }
    *context = net_tls_context();
    if (*context == NULL || SSL_CTX_use_certificate_chain_file(*context, path) != 1) {
        return unusable("tls_certificate", path,
                        "give a PEM file with the server's certificate first, then its chain");
    }
    if (SSL_CTX_use_PrivateKey_file(*context, config->tls_key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(*context) != 1) {
        return unusable("tls_key", config->tls_key,
                        "give the certificate's own key, as PEM with no pass phrase");
    }
    struct stat status;
    const char *const exposure =
        stat(config->tls_key, &status) == 0 ? net_key_file_problem(&status) : "cannot be examined";
    if (exposure != NULL) {
        return finding_make(SONBAL_CHECK_FAILED, net_key_file_cure, "tls_key %s %s",
                            config->tls_key, exposure);
    }
    if (!net_tls_is_current(SSL_CTX_get0_certificate(*context))) {
        return finding_make(SONBAL_CHECK_WARNING, "renew it, or correct the clock",
                            "the certificate in %s has expired or is not valid yet", path);
    }
    return finding_make(SONBAL_CHECK_OK, NULL, "the certificate in %s is current and fits its key",
                        path);
}
