#include "runtime/egress/upstream.h"

#include "runtime/base/text.h"
#include "runtime/egress/rules.h"

#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static char *make_login(const char *user, const char *end)
{
    struct buffer plain = {0};
    for (const char *cursor = user; cursor < end;) {
        const char byte = text_read_url_byte(&cursor);
        buffer_append(&plain, &byte, 1);
    }
    buffer_append_text(&plain, memchr(user, ':', (size_t)(end - user)) == NULL ? ":" : "");
    const size_t size = (plain.length / 3 + 1) * 4 + 1;
    char *const encoded = memory_allocate(size);
    b64_ntop((const unsigned char *)plain.data, plain.length, encoded, size);
    char *const login = text_format("Proxy-Authorization: Basic %s\r\n", encoded);
    buffer_free(&plain);
    free(encoded);
    return login;
}

const char *upstream_set_url(struct upstream *upstream, const char *url)
{
    static const char scheme[] = "http://";
    if (strncasecmp(url, scheme, strlen(scheme)) != 0) {
        return "it must start with http://, since proxies that speak TLS or SOCKS are not "
               "supported; write it as http://USER:PASSWORD@HOST:PORT";
    }
    const char *const user = url + strlen(scheme);
    const char *const at = strrchr(user, '@');
    const char *const host = at != NULL ? at + 1 : user;
    const struct bytes authority = {host, strcspn(host, "/")};
    struct endpoint proxy;
    if (strlen(url) > UPSTREAM_URL_BYTES_MAX || strlen(host + authority.length) > 1 ||
        endpoint_parse(authority, &proxy) != NULL) {
        return "it is not a proxy's URL; write it as http://HOST:PORT or "
               "http://USER:PASSWORD@HOST:PORT, with no path";
    }
    proxy.port = proxy.port != 0 ? proxy.port : web_ports[0];
    upstream->proxy = proxy;
    free(upstream->login);
    upstream->login = at != NULL ? make_login(user, at) : NULL;
    return NULL;
}

static bool parse_host(const char *entry, struct endpoint *pattern)
{
    entry += text_starts_with(entry, "*.") ? 2 : entry[0] == '.';
    return endpoint_parse(bytes_of_text(entry), pattern) == NULL;
}

const char *upstream_add_bypass(struct upstream *upstream, const char *entry)
{
    struct address_range range;
    struct endpoint pattern;
    if (upstream->bypasses.count == UPSTREAM_BYPASSES_MAX) {
        return "there are more than 1,024 entries; name domains and ranges instead";
    }
    if (strcmp(entry, "*") != 0 && !address_parse_range(entry, &range) &&
        !parse_host(entry, &pattern)) {
        return "it is not a host; write a name, which covers the names under it, an address, a "
               "range such as 10.0.0.0/8, or *";
    }
    strings_add(&upstream->bypasses, entry);
    return NULL;
}

void upstream_split_bypasses(const char *list, struct strings *entries)
{
    static const char separators[] = ", \t\r\n";
    for (list += strspn(list, separators); *list != '\0'; list += strspn(list, separators)) {
        const size_t length = strcspn(list, separators);
        strings_take(entries, text_format("%.*s", (int)length, list));
        list += length;
    }
}

bool upstream_is_set(const struct upstream *upstream)
{
    return upstream->proxy.port != 0;
}

static bool bypasses(const char *entry, const struct endpoint *target)
{
    struct address_range range;
    struct endpoint pattern;
    if (address_parse_range(entry, &range)) {
        return target->is_address && address_in_range(&target->address, &range);
    }
    return strcmp(entry, "*") == 0 ||
           (parse_host(entry, &pattern) && (pattern.port == 0 || pattern.port == target->port) &&
            (strcmp(pattern.host, target->host) == 0 || endpoint_is_under(target, pattern.host)));
}

bool upstream_carries(const struct upstream *upstream, const struct endpoint *target)
{
    bool carries = upstream_is_set(upstream) && !host_is_local(target);
    for (size_t index = 0; carries && index < upstream->bypasses.count; index++) {
        carries = !bypasses(upstream->bypasses.items[index], target);
    }
    return carries;
}

struct upstream upstream_copy(const struct upstream *upstream)
{
    struct upstream copy = {.proxy = upstream->proxy};
    copy.login = upstream->login != NULL ? memory_copy_text(upstream->login) : NULL;
    strings_extend(&copy.bypasses, &upstream->bypasses);
    return copy;
}

void upstream_free(struct upstream *upstream)
{
    free(upstream->login);
    strings_free(&upstream->bypasses);
    *upstream = (struct upstream){0};
}
