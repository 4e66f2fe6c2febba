/* http.json, checked. */
#ifndef SONBAL_HTTP_CONFIG_H
#define SONBAL_HTTP_CONFIG_H

#include "net/address.h"

#include <sonbal/connector.h>

enum { CONFIG_LIST_MAX = 1024, CONFIG_NAME_MAX = 300 };

/* Visible ASCII in lower case, so that one may be written into a header. */
struct config_names {
    size_t count;
    char **names;
};

struct config {
    struct address address;
    uint16_t port;
    char *token_file;
    bool token_is_ours;    /* The file is the default one, which Sonbal makes. */
    char *tls_certificate; /* NULL, as tls_key is, for plain HTTP. */
    char *tls_key;
    bool allow_plaintext;
    size_t range_count; /* 0 lets any address in. */
    struct address_range *ranges;
    struct config_names origins;
    struct config_names hosts;
    size_t max_connections;
    uint64_t read_timeout_ms;
    uint64_t idle_timeout_ms;
};

/* Returns false after telling the host of every fault. Call config_free either way. */
bool config_read(struct config *config, const struct sonbal_host *host,
                 const struct sonbal_settings *settings);

void config_free(struct config *config);

#endif
