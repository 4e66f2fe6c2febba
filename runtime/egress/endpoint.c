#include "runtime/egress/endpoint.h"

#include "runtime/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LABEL_LIMIT = 63 };

static const char not_a_host[] =
    "it is not a host; write a name such as example.net (ASCII only, with no scheme or path), an "
    "IPv4 address, or an IPv6 address in brackets, and then :PORT if you need one";

struct endpoint endpoint_of_address(const struct address *address, uint16_t port)
{
    struct endpoint endpoint = {.is_address = true, .address = *address, .port = port};
    snprintf(endpoint.host, sizeof endpoint.host, "%s", address_format(address).text);
    return endpoint;
}

static bool read_ipv6(const char *text, struct endpoint *endpoint)
{
    struct address address;
    if (inet_pton(AF_INET6, text, &address.bits) != 1) {
        return false;
    }
    *endpoint = endpoint_of_address(&address, 0);
    return true;
}

/* Takes every spelling that the resolver would, such as 127.1, 0x7f.0.0.1 and 2130706433. */
static bool read_ipv4(const char *text, struct endpoint *endpoint)
{
    union socket_address socket = {.v4.sin_family = AF_INET};
    if (inet_aton(text, &socket.v4.sin_addr) == 0) {
        return false;
    }
    const struct address address = address_from_socket(&socket.any);
    *endpoint = endpoint_of_address(&address, 0);
    return true;
}

static bool read_name(char *text, struct endpoint *endpoint)
{
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] == '.') {
        text[--length] = '\0';
    }
    for (size_t index = 0; index < length; index++) {
        text[index] = (char)tolower((unsigned char)text[index]);
    }
    const char *label = text;
    for (;;) {
        const size_t span = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (span == 0 || span > LABEL_LIMIT || (label[span] != '.' && label[span] != '\0')) {
            return false;
        }
        if (label[span] == '\0') {
            break;
        }
        label += span + 1;
    }
    if (read_ipv4(text, endpoint)) {
        return true;
    }
    /* What ends in a number is an address or nothing. */
    if (length > HOST_NAME_LIMIT || label[strspn(label, "0123456789")] == '\0') {
        return false;
    }
    *endpoint = (struct endpoint){0};
    memcpy(endpoint->host, text, length + 1);
    return true;
}

const char *endpoint_parse(struct bytes text, struct endpoint *endpoint)
{
    char copy[HOST_NAME_LIMIT + sizeof ".:65535"];
    if (text.length >= sizeof copy || memchr(text.data, '\0', text.length) != NULL) {
        return not_a_host;
    }
    memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';

    char *const bracket = copy[0] == '[' ? strchr(copy, ']') : NULL;
    char *const colon = strrchr(bracket != NULL ? bracket : copy, ':');
    if (colon != NULL) {
        *colon = '\0';
    }
    if (bracket != NULL) {
        *bracket = '\0';
    }
    if (bracket != NULL ? bracket[1] != '\0' || !read_ipv6(copy + 1, endpoint)
                        : !read_name(copy, endpoint)) {
        return not_a_host;
    }
    if (colon == NULL) {
        return NULL;
    }
    const char *cursor = colon + 1;
    uint64_t port = 0;
    if (*cursor == '/') {
        return not_a_host;
    }
    if (!text_read_number(&cursor, &port) || *cursor != '\0' || port == 0 || port > UINT16_MAX) {
        return "its port is wrong; end it with a number from 1 to 65535";
    }
    endpoint->port = (uint16_t)port;
    return NULL;
}

bool endpoint_is_under(const struct endpoint *endpoint, const char *suffix)
{
    const size_t length = strlen(endpoint->host);
    const size_t tail = strlen(suffix);
    return !endpoint->is_address && length > tail && endpoint->host[length - tail - 1] == '.' &&
           strcmp(endpoint->host + length - tail, suffix) == 0;
}

bool endpoint_is_localhost(const struct endpoint *endpoint)
{
    return strcmp(endpoint->host, "localhost") == 0 || endpoint_is_under(endpoint, "localhost");
}
