/* Verdicts only: nothing here opens a socket or looks a name up. */
#include "runtime/egress/refusals.h"
#include "tests/unit/unit.h"

#include <string.h>

static struct endpoint parsed(const char *text)
{
    struct endpoint endpoint;
    if (endpoint_parse(bytes_of_text(text), &endpoint) != NULL) {
        fail_msg("%s was refused", text);
    }
    return endpoint;
}

/* `patterns` has a word for each rule: +PATTERN, -PATTERN, "list" for the built-in list, or
 * "all" for DEFAULT_ALLOWED. */
static enum host_verdict judge(const char *patterns, const char *target, const char *address)
{
    struct hostname_rules rules = {0};
    char *const words = memory_copy_text(patterns);
    for (const char *word = strtok(words, " "); word != NULL; word = strtok(NULL, " ")) {
        if (strcmp(word, "list") == 0) {
            rules.common_dependencies = true;
        } else if (strcmp(word, "all") == 0) {
            rules.everything = true;
        } else {
            assert_null(hostname_rules_add(
                &rules, word + 1, *word == '+' ? HOSTNAME_ALLOW : HOSTNAME_DENY, "file:1"));
        }
    }
    const struct endpoint endpoint = parsed(target);
    const struct endpoint resolved = parsed(address != NULL ? address : target);
    const enum host_verdict verdict =
        hostname_rules_judge(&rules, &endpoint, resolved.is_address ? &resolved.address : NULL)
            .verdict;
    hostname_rules_free(&rules);
    free(words);
    return verdict;
}

static void each_verdict_is_as_documented(void **state)
{
    static const struct {
        const char *rules, *target, *address;
        enum host_verdict verdict;
    } cases[] = {
        {"", "example.net:443", NULL, HOST_UNLISTED},
        {"-up.example.net +*.example.net", "up.example.net:443", NULL, HOST_DENIED},
        {"-up.example.net +*.example.net", "UP.Example.NET.:443", NULL, HOST_DENIED},
        {"-UP.example.net. +*.example.net", "up.example.net:443", NULL, HOST_DENIED},
        {"+*.example.net -up.example.net", "up.example.net:443", "8.8.8.8", HOST_ALLOWED},
        {"+*.example.net", "a.b.example.net:80", NULL, HOST_ALLOWED},
        {"+*.example.net", "example.net:443", NULL, HOST_UNLISTED},
        {"+*.example.net", "evilexample.net:443", NULL, HOST_UNLISTED},
        {"+*.example.net", "a.example.net.example.org:443", NULL, HOST_UNLISTED},
        {"+example.net", "a.example.net:443", NULL, HOST_UNLISTED},
        {"+example.net", "example.net:22", NULL, HOST_UNLISTED},
        {"+example.net:22", "example.net:22", NULL, HOST_ALLOWED},
        {"+example.net:22", "example.net:443", NULL, HOST_UNLISTED},
        {"list", "PyPI.org:443", "8.8.8.8", HOST_ALLOWED},
        {"list", "raw.githubusercontent.com:443", NULL, HOST_ALLOWED},
        {"list", "github.com:22", NULL, HOST_UNLISTED},
        {"list", "example.net:443", NULL, HOST_UNLISTED},
        {"", "pypi.org:443", NULL, HOST_UNLISTED},
        {"-pypi.org list", "pypi.org:443", NULL, HOST_DENIED},
        {"-8.8.8.8 list", "pypi.org:443", "8.8.8.8", HOST_DENIED},
        {"-10.0.0.5 +db.example.net", "db.example.net:443", "10.0.0.5", HOST_DENIED},
        {"+10.0.0.5", "db.example.net:443", "10.0.0.5", HOST_UNLISTED},
        {"+*.example.net +10.0.0.5", "db.example.net:443", "10.0.0.5", HOST_ALLOWED},
        {"+*.example.net +10.0.0.5", "db.example.net:443", "10.0.0.6", HOST_INTERNAL},
        {"+*.example.net +10.0.0.5:81", "db.example.net:443", "10.0.0.5", HOST_INTERNAL},
        {"-localhost:81 +127.0.0.1:81", "127.0.0.1:81", NULL, HOST_DENIED},
        {"-127.0.0.1:81 +localhost:81", "localhost:81", "127.0.0.1", HOST_DENIED},
        {"+localhost:81", "[::1]:81", NULL, HOST_ALLOWED},
        {"+localhost:81", "127.0.0.2:81", NULL, HOST_UNLISTED},
        {"+127.0.0.1:81", "0.0.0.0:81", NULL, HOST_UNLISTED},
        {"-example.net +example.net:22", "example.net:22", NULL, HOST_DENIED},
        {"-example.net:443 +example.net:22", "example.net:22", NULL, HOST_ALLOWED},
        {"-*.example.net all", "a.example.net:8443", NULL, HOST_DENIED},
        {"+a.example.net -*.example.net all", "a.example.net:443", "10.0.0.5", HOST_ALLOWED},
        {"-example.net all", "example.org:22", "10.0.0.5", HOST_ALLOWED},
        {"-10.0.0.5 all", "example.org:22", "10.0.0.5", HOST_DENIED},
        {"-localhost all", "example.org:81", "0.0.0.0", HOST_DENIED},
        {"-[::1] all", "[::]:81", NULL, HOST_DENIED},
    };
    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        if (judge(cases[index].rules, cases[index].target, cases[index].address) !=
            cases[index].verdict) {
            fail_msg("%s under \"%s\"", cases[index].target, cases[index].rules);
        }
    }
}

static void only_an_exact_rule_reaches_an_address_that_is_not_public(void **state)
{
    static const char *const internal[] = {
        "0.0.0.0",
        "0.1.2.3",
        "10.0.0.0",
        "10.255.255.255",
        "100.64.0.0",
        "100.100.100.200",
        "100.127.255.255",
        "127.0.0.1",
        "127.255.255.254",
        "168.63.129.16",
        "169.254.169.254",
        "172.16.0.0",
        "172.31.255.255",
        "192.0.0.192",
        "192.168.1.1",
        "198.19.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "[::]",
        "[::1]",
        "[::127.0.0.1]",
        "[::ffff:10.0.0.1]",
        "[fe80::1]",
        "[fd00:ec2::254]",
        "[fec0::1]",
        "[ff02::1]",
        "[64:ff9b::169.254.169.254]",
        "[64:ff9b::127.0.0.1]",
        "[64:ff9b:1::1]",
        "[2002:a00:1::]",
        "[2001:0:1::1]",
    };
    static const char *const public[] = {
        "1.0.0.0",          "9.255.255.255",      "11.0.0.0",         "100.63.255.255",
        "100.128.0.0",      "128.0.0.0",          "169.255.0.0",      "172.15.255.255",
        "172.32.0.0",       "192.169.0.0",        "223.255.255.255",  "[2001:db8::1]",
        "[::ffff:8.8.8.8]", "[64:ff9b::8.8.8.8]", "[2002:808:808::]",
    };
    (void)state;
    for (size_t index = 0; index < COUNT_OF(internal); index++) {
        const char *const address = internal[index];
        assert_int_equal(judge("+*.example.net", "a.example.net:80", address), HOST_INTERNAL);
        assert_int_equal(judge("list", "pypi.org:443", address), HOST_INTERNAL);
        assert_int_equal(judge("+a.example.net", "a.example.net:80", address), HOST_ALLOWED);
    }
    for (size_t index = 0; index < COUNT_OF(public); index++) {
        assert_int_equal(judge("+*.example.net", "a.example.net:80", public[index]), HOST_ALLOWED);
    }
}

static void every_spelling_of_an_address_is_that_address(void **state)
{
    static const char *const spellings[] = {
        "169.254.169.254",
        "169.254.169.254.",
        "169.254.43518",
        "169.16689662",
        "2852039166",
        "0xA9FEA9FE",
        "0XA9.0xfe.0251.254",
        "0251.0376.0251.0376",
        "[::ffff:169.254.169.254]",
        "[0:0:0:0:0:FFFF:a9fe:a9fe]",
    };
    (void)state;
    for (size_t index = 0; index < COUNT_OF(spellings); index++) {
        assert_string_equal(parsed(spellings[index]).host, "169.254.169.254");
    }
    assert_string_equal(parsed("[0:0::0:0001]:80").host, "[::1]");
}

static void a_bad_pattern_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "not a host"},          {".", "not a host"},
        {"a..b", "not a host"},      {"a.b..", "not a host"},
        {" a.b", "not a host"},      {"https://a.b", "no scheme"},
        {"a.b/c", "or path"},        {"10.0.0.0/8", "not a host"},
        {"me@a.b", "not a host"},    {"b\xc3\xbc.de", "ASCII"},
        {"::1", "brackets"},         {"[::1", "not a host"},
        {"[::1]x", "not a host"},    {"[fe80::1%lo]", "not a host"},
        {"1.2.3.256", "not a host"}, {"a.b:", "port"},
        {"a.b:0", "port"},           {"a.b:65536", "port"},
        {"a.b:80x", "port"},         {"*", "suffix"},
        {"*a.b", "suffix"},          {"a.*.b", "suffix"},
        {"*.0.0.1", "names only"},   {"010.0.0.1", "ambiguous"},
        {"127.1", "ambiguous"},
    };
    struct hostname_rules rules = {0};
    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        const char *const problem =
            hostname_rules_add(&rules, cases[index][0], HOSTNAME_ALLOW, "file:1");
        if (problem == NULL || strstr(problem, cases[index][1]) == NULL) {
            fail_msg("\"%s\" gave: %s", cases[index][0], problem != NULL ? problem : "no error");
        }
    }
    assert_int_equal(rules.count, 0);
}

/* The rule that a refusal suggests must work, and must need no escaping in JSON. */
static void whatever_parses_is_allowed_by_the_rule_that_names_it(void **state)
{
    static const char *const pieces[] = {
        "a", "Z", "0",  "1",  "0x",   "255",
        ".", ".", ":",  "::", "[",    "]",
        "-", "_", "\"", "\n", "ffff", "a-label-that-is-long-enough-to-pass-the-limits-soon.",
    };
    struct dice dice = {{6, 6, 6}};
    unsigned accepted = 0;
    (void)state;
    for (int round = 0; round < 50000; round++) {
        struct buffer text = {0};
        for (size_t left = 1 + dice_below(&dice, 9); left > 0; left--) {
            buffer_append_text(&text, pieces[dice_below(&dice, COUNT_OF(pieces))]);
        }
        buffer_append_text(&text, ":8443");
        struct endpoint endpoint;
        if (endpoint_parse(buffer_bytes(&text), &endpoint) == NULL) {
            char *const rule = text_format("+%s:%u", endpoint.host, endpoint.port);
            assert_null(strpbrk(rule, "\"\nZ"));
            assert_int_equal(judge(rule, text.data, NULL), HOST_ALLOWED);
            free(rule);
            accepted++;
        }
        buffer_free(&text);
    }
    assert_true(accepted > 1000);
}

static void each_built_in_entry_is_a_pattern_in_its_one_spelling(void **state)
{
    (void)state;
    for (const char *const *entry = common_dependencies; *entry != NULL; entry++) {
        const char *const host = **entry == '*' ? *entry + 2 : *entry;
        assert_string_equal(parsed(host).host, host);
    }
}

static void refusals_are_distinct_and_bounded(void **state)
{
    struct refusals refusals = {0};
    struct endpoint target = parsed("Example.net.");
    (void)state;
    for (target.port = 1; target.port <= REFUSALS_MAX; target.port++) {
        refusals_add(&refusals, &target, "why");
        refusals_add(&refusals, &target, "why");
    }
    assert_false(refusals.overflowed);
    refusals_add(&refusals, &target, "why");
    assert_true(refusals.overflowed);
    assert_int_equal(refusals.targets.count, REFUSALS_MAX);
    assert_string_equal(refusals.targets.items[1], "example.net:2");
    assert_int_equal(refusals.explanations.count, REFUSALS_MAX);
    char *const explanation =
        refusal_explain(&target, (struct host_ruling){.verdict = HOST_UNLISTED});
    assert_non_null(strstr(explanation, "sonbal allow example.net:33"));
    free(explanation);
    refusals_free(&refusals);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_verdict_is_as_documented),
        cmocka_unit_test(only_an_exact_rule_reaches_an_address_that_is_not_public),
        cmocka_unit_test(every_spelling_of_an_address_is_that_address),
        cmocka_unit_test(a_bad_pattern_is_refused_with_its_cause),
        cmocka_unit_test(whatever_parses_is_allowed_by_the_rule_that_names_it),
        cmocka_unit_test(each_built_in_entry_is_a_pattern_in_its_one_spelling),
        cmocka_unit_test(refusals_are_distinct_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
