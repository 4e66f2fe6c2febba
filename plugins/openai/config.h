/* openai.json and the key, checked and made ready to send. Only inside start or diagnose. */
#ifndef SONBAL_OPENAI_CONFIG_H
#define SONBAL_OPENAI_CONFIG_H

#include "net/buffer.h"
#include "net/tls.h"
#include "url.h"

#include <sonbal/connector.h>

/* The only channel that is served. A command that names none belongs to it. */
#define CONFIG_CHANNEL "main"

/* More than the checked settings and the key can fill. */
#define CONFIG_HEAD_MAX ((size_t)32 * 1024)

struct config {
    struct url service;
    struct url proxy;
    bool proxied;
    SSL_CTX *tls; /* From trust_read. */
    unsigned poll_limit;
    unsigned poll_timeout_ms;
    struct net_buffer url; /* The tunnel's: BASE_URL/v1/tunnels/ID. */
    /* The headers that every call sends, each with a NUL after it. They hold the key. */
    struct net_buffer headers;
    struct net_buffer proxy_login; /* USER:PASSWORD, percent-encoded; or empty. */
};

/* Returns false after rejecting each bad setting. Call config_free either way. */
bool config_read(struct config *config, const struct sonbal_host *host,
                 const struct sonbal_settings *settings);

struct key_fault {
    char problem[1024];
    const char *cure;
};

/* Adds the key to `headers`, or returns false and fills in `fault`. */
bool config_take_key(struct config *config, const struct sonbal_host *host,
                     const struct sonbal_settings *settings, struct key_fault *fault);

/* Where connections go: the proxy if there is one, or else the service. */
const struct url *config_first_hop(const struct config *config);

/* Wipes the key and the proxy's password. */
void config_free(struct config *config);

#endif
