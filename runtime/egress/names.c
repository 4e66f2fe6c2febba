#include "runtime/egress/names.h"

#include <arpa/nameser.h>
#include <stdlib.h>
#include <string.h>

/* From 198.18.1.0 on. */
#define FIRST_PLACEHOLDER 0xc6120100U
enum { PLACEHOLDER_COUNT = 31 * NAMES_MAX };

enum { TYPE_SVCB = 64, TYPE_HTTPS = 65, SECONDS_TO_LIVE = 60 };

/* The bits of a header's second field. */
enum {
    FLAG_RESPONSE = 0x8000,
    FLAGS_OPCODE = 0x7800,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
};

/* A compression pointer to the question's name. */
enum { NAME_OF_QUESTION = 0xc000 | NS_HFIXEDSZ };

static uint32_t issue(struct names *names, const char *host)
{
    const size_t count = names->ring.count;
    uint64_t serial = names->issued;
    for (size_t age = 1; age <= count && serial == names->issued; age++) {
        if (strcmp(names->ring.items[(names->issued - age) % NAMES_MAX], host) == 0) {
            serial = names->issued - age;
        }
    }
    if (serial == names->issued && count < NAMES_MAX) {
        strings_add(&names->ring, host);
    } else if (serial == names->issued) {
        free(names->ring.items[serial % NAMES_MAX]);
        names->ring.items[serial % NAMES_MAX] = memory_copy_text(host);
    }
    names->issued += serial == names->issued;
    return FIRST_PLACEHOLDER + (uint32_t)(serial % PLACEHOLDER_COUNT);
}

bool names_find_target(const struct names *names, const struct sockaddr_in *name,
                       struct endpoint *target)
{
    const uint32_t offset = ntohl(name->sin_addr.s_addr) - FIRST_PLACEHOLDER;
    const struct address address = address_from_socket((const struct sockaddr *)name);
    *target = endpoint_of_address(&address, ntohs(name->sin_port));
    if (offset >= PLACEHOLDER_COUNT) {
        return true;
    }
    const uint64_t age = (names->issued + PLACEHOLDER_COUNT - 1 - offset) % PLACEHOLDER_COUNT;
    if (age >= names->ring.count) {
        return false;
    }
    endpoint_parse(bytes_of_text(names->ring.items[offset % NAMES_MAX]), target);
    target->port = ntohs(name->sin_port);
    return true;
}

static unsigned read_short(struct bytes data, size_t at)
{
    return (unsigned)(uint8_t)data.data[at] << 8 | (uint8_t)data.data[at + 1];
}

static void append_shorts(struct buffer *reply, const unsigned *values, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const uint16_t value = htons((uint16_t)values[index]);
        buffer_append(reply, &value, sizeof value);
    }
}

/* Appends the name with a dot after each label, and returns where the question ends, or 0. */
static size_t read_question(struct bytes query, struct buffer *name)
{
    for (size_t at = NS_HFIXEDSZ; at < query.length;) {
        const size_t length = (uint8_t)query.data[at++];
        if (length == 0) {
            return at + NS_QFIXEDSZ <= query.length ? at + NS_QFIXEDSZ : 0;
        }
        if (length > NS_MAXLABEL || length > query.length - at ||
            memchr(query.data + at, '.', length) != NULL) {
            return 0;
        }
        buffer_append(name, query.data + at, length);
        buffer_append_text(name, ".");
        at += length;
    }
    return 0;
}

/* A record that only a real name server has, such as SRV or TXT, is an error rather than an empty
 * answer, which a program would take for the truth. No name is under .invalid (RFC 6761). */
static ns_rcode judge(const struct endpoint *host, unsigned type)
{
    if (host->is_address || type == ns_t_ptr || endpoint_is_under(host, "invalid")) {
        return ns_r_nxdomain;
    }
    return type == ns_t_a || type == ns_t_aaaa || type == TYPE_SVCB || type == TYPE_HTTPS
               ? ns_r_noerror
               : ns_r_refused;
}

const char *names_answer(struct names *names, struct bytes query, struct buffer *reply)
{
    struct buffer name = {0};
    const size_t end = read_question(query, &name);
    struct endpoint host;
    const bool is_host = endpoint_parse(buffer_bytes(&name), &host) == NULL;
    buffer_free(&name);
    if (end == 0 || (read_short(query, 2) & (FLAG_RESPONSE | FLAGS_OPCODE)) != 0 ||
        read_short(query, 4) != 1) {
        return NULL;
    }
    const unsigned type = read_short(query, end - NS_QFIXEDSZ);
    const ns_rcode code = is_host ? judge(&host, type) : ns_r_nxdomain;
    const bool has_address = code == ns_r_noerror && type == ns_t_a;
    const unsigned flags = FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | (unsigned)code |
                           (read_short(query, 2) & FLAG_RECURSION_DESIRED);
    const unsigned header[] = {read_short(query, 0), flags, 1, has_address, 0, 0};
    append_shorts(reply, header, COUNT_OF(header));
    buffer_append(reply, query.data + NS_HFIXEDSZ, end - NS_HFIXEDSZ);
    const char *named = NULL;
    if (has_address) {
        /* A resolver that does not read /etc/hosts asks about localhost too. */
        const uint32_t address =
            strcmp(host.host, "localhost") == 0 ? INADDR_LOOPBACK : issue(names, host.host);
        const unsigned record[] = {NAME_OF_QUESTION, ns_t_a,      ns_c_in,       0,
                                   SECONDS_TO_LIVE,  NS_INADDRSZ, address >> 16, address};
        append_shorts(reply, record, COUNT_OF(record));
        if (address != INADDR_LOOPBACK) {
            named = names->ring.items[(address - FIRST_PLACEHOLDER) % NAMES_MAX];
        }
    }
    return named;
}

void names_free(struct names *names)
{
    strings_free(&names->ring);
    names->issued = 0;
}
