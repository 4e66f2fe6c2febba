#include "url.h"

#include "net/address.h"

#include <ctype.h>
#include <http_parser.h>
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

static bool copy_field(char *to, size_t size, const char *text, const struct http_parser_url *parts,
                       enum http_parser_url_fields field)
{
    const int length = parts->field_data[field].len;
    return (size_t)snprintf(to, size, "%.*s", length, text + parts->field_data[field].off) < size;
}

bool url_parse(struct url *url, const char *text)
{
    struct http_parser_url parts;
    http_parser_url_init(&parts);
    *url = (struct url){.secure = strncasecmp(text, "https://", 8) == 0};
    if ((!url->secure && strncasecmp(text, "http://", 7) != 0) || strlen(text) >= URL_MAX ||
        !is_header_value(text) || strpbrk(text, "?#") != NULL ||
        http_parser_parse_url(text, strlen(text), 0, &parts) != 0 ||
        !copy_field(url->host, sizeof url->host, text, &parts, UF_HOST) ||
        !copy_field(url->user, sizeof url->user, text, &parts, UF_USERINFO) ||
        !copy_field(url->path, sizeof url->path, text, &parts, UF_PATH)) {
        return false;
    }
    for (size_t end = strlen(url->path); end > 0 && url->path[end - 1] == '/'; end--) {
        url->path[end - 1] = '\0';
    }
    const uint16_t usual_port = url->secure ? 443 : 80;
    url->port = (parts.field_set & 1U << UF_PORT) != 0 ? parts.port : usual_port;
    snprintf(url->authority, sizeof url->authority,
             strchr(url->host, ':') != NULL ? "[%s]:%u" : "%s:%u", url->host, url->port);
    return url->port != 0;
}

bool url_is_loopback(const struct url *url)
{
    struct address address;
    return address_parse(url->host, strlen(url->host), &address) && address_is_loopback(&address);
}

void url_encode(struct net_buffer *buffer, const char *text)
{
    for (; *text != '\0'; text++) {
        const unsigned char byte = (unsigned char)*text;
        const bool plain = (byte < 0x80 && isalnum(byte)) || strchr("-._~", byte) != NULL;
        net_buffer_format(buffer, plain ? "%c" : "%%%02X", byte);
    }
}

void url_decode(struct net_buffer *buffer, const char *text)
{
    for (; *text != '\0'; text++) {
        char byte = *text;
        if (byte == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            byte = (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        net_buffer_add(buffer, &byte, 1);
    }
}
