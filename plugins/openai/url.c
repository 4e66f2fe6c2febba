#include "url.h"

#include "net/address.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool is_header_value(const char *text)
{
    const size_t length = strlen(text);
    for (size_t index = 0; index < length; index++) {
        if (text[index] < ' ' || text[index] > '~') {
            return false;
        }
    }
    return length > 0 && text[0] != ' ' && text[length - 1] != ' ';
}

/* A part that the URL lacks is empty. */
static bool copy_part(CURLU *parts, CURLUPart part, char *to, size_t size)
{
    char *text = NULL;
    curl_url_get(parts, part, &text, CURLU_DEFAULT_PORT);
    const bool fits = (size_t)snprintf(to, size, "%s", text != NULL ? text : "") < size;
    curl_free(text);
    return fits;
}

bool url_parse(struct url *url, const char *text)
{
    *url = (struct url){.secure = strncasecmp(text, "https://", 8) == 0};
    char host[URL_HOST_MAX + 1] = "";
    char port[sizeof "65535"] = "";
    CURLU *const parts = curl_url();
    const bool parsed =
        (url->secure || strncasecmp(text, "http://", 7) == 0) && strlen(text) < URL_MAX &&
        is_header_value(text) && strpbrk(text, "?#") == NULL && strstr(text, ":///") == NULL &&
        parts != NULL && curl_url_set(parts, CURLUPART_URL, text, CURLU_PATH_AS_IS) == CURLUE_OK &&
        copy_part(parts, CURLUPART_HOST, host, sizeof host) &&
        copy_part(parts, CURLUPART_PORT, port, sizeof port) &&
        copy_part(parts, CURLUPART_USER, url->user, sizeof url->user) &&
        copy_part(parts, CURLUPART_PASSWORD, url->password, sizeof url->password) &&
        copy_part(parts, CURLUPART_PATH, url->path, sizeof url->path);
    curl_url_cleanup(parts);
    for (size_t end = strlen(url->path); end > 0 && url->path[end - 1] == '/'; end--) {
        url->path[end - 1] = '\0';
    }
    const char *const bare = host + (host[0] == '[');
    snprintf(url->host, sizeof url->host, "%.*s", (int)strcspn(bare, "]"), bare);
    snprintf(url->authority, sizeof url->authority, "%s:%s", host, port);
    url->port = (uint16_t)strtoul(port, NULL, 10);
    return parsed && url->port != 0 && is_header_value(url->host);
}

bool url_has_user(const struct url *url)
{
    return url->user[0] != '\0' || url->password[0] != '\0';
}

bool url_is_loopback(const struct url *url)
{
    struct address address;
    return address_parse(url->host, strlen(url->host), &address) && address_is_loopback(&address);
}
