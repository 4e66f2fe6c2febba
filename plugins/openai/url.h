/* The two URLs of the configuration: the service's and the proxy's. */
#ifndef SONBAL_OPENAI_URL_H
#define SONBAL_OPENAI_URL_H

#include <stdbool.h>
#include <stdint.h>

#define URL_MAX 2048U
#define URL_HOST_MAX 253U

/* Every string is visible ASCII. */
struct url {
    bool secure;
    uint16_t port;
    char host[URL_HOST_MAX + 1];      /* An IPv6 address has no brackets here. */
    char authority[URL_HOST_MAX + 9]; /* HOST:PORT. */
    char user[URL_MAX];               /* These two are still percent-encoded, or empty. */
    char password[URL_MAX];
    char path[URL_MAX]; /* With no slash at its end. */
};

/* Takes an http or https URL with no query and no fragment. */
bool url_parse(struct url *url, const char *text);

/* Whether the host is "localhost" or a loopback address. */
bool url_is_loopback(const struct url *url);

bool url_has_user(const struct url *url);

/* Whether `text` is not empty and can be a header's value just as it is. */
bool is_header_value(const char *text);

#endif
