/* The sandbox's proxy. The input is a size of piece, a rule's pattern on a line, and then a head.
 * What is passed on is one head, whose only Host is the one that was judged. */
#include "tests/fuzz/fuzz.h"

#include "runtime/egress/head.h"
#include "runtime/egress/rules.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool feed(struct head *head, struct bytes *input, size_t piece_size)
{
    enum head_state state = HEAD_PARTIAL;
    while (state == HEAD_PARTIAL && input->length > 0) {
        struct bytes piece = {input->data, size_min(input->length, piece_size)};
        state = head_feed(head, &piece);
        fuzz_take(input, (size_t)(piece.data - input->data));
    }
    return state == HEAD_COMPLETE;
}

static void check_onward(struct bytes onward, const struct endpoint *target)
{
    unsigned hosts = 0;
    while (onward.length > 0) {
        struct bytes line = fuzz_line(&onward);
        REQUIRE(line.length > 0 &&
                memchr(line.data, '\r', line.length) == line.data + line.length - 1);
        REQUIRE((--line.length == 0) == (onward.length == 0));
        if (line.length >= 5 && strncasecmp(line.data, "Host:", 5) == 0) {
            struct endpoint named;
            fuzz_take(&line, strlen("Host: "));
            REQUIRE(endpoint_parse(line, &named) == NULL && strcmp(named.host, target->host) == 0);
            hosts++;
        }
    }
    REQUIRE(hosts == 1);
}

static void check_target(const struct endpoint *target, const char *pattern)
{
    struct endpoint again;
    REQUIRE(target->port != 0 && endpoint_parse(bytes_of_text(target->host), &again) == NULL);
    REQUIRE(strcmp(again.host, target->host) == 0 && again.is_address == target->is_address);
    struct hostname_rules rules = {0};
    REQUIRE(hostname_rules_judge(&rules, target, NULL).verdict == HOST_UNLISTED);
    if (hostname_rules_add(&rules, pattern, HOSTNAME_DENY, "file:1") == NULL) {
        const enum host_verdict verdict = hostname_rules_judge(&rules, target, NULL).verdict;
        REQUIRE(hostname_rules_add(&rules, pattern, HOSTNAME_ALLOW, "file:1") == NULL);
        REQUIRE(verdict != HOST_ALLOWED &&
                hostname_rules_judge(&rules, target, NULL).verdict == verdict);
    }
    hostname_rules_free(&rules);
}

void fuzz_one(struct bytes input)
{
    const size_t piece_size = 1 + fuzz_byte(&input);
    char *const pattern = fuzz_text(&input);
    struct head *const request = head_create(HTTP_REQUEST);
    struct head *const response = head_create(HTTP_RESPONSE);
    struct buffer onward = {0};
    struct endpoint target;
    struct bytes rest = input;
    if (feed(request, &rest, piece_size) && head_route_request(request, &target, &onward) == NULL) {
        check_target(&target, pattern);
        if (!head_is_connect(request)) {
            check_onward(buffer_bytes(&onward), &target);
        }
    }
    while (feed(response, &input, piece_size) && !head_pass_response(response, &onward)) {
    }
    buffer_free(&onward);
    head_free(request);
    head_free(response);
    free(pattern);
}
