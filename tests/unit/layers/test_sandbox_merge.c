/* Random global and project files, merged with and without the projects. */
#include "host/layers/sandbox/merge.h"
#include "tests/unit/unit.h"

#include <string.h>

enum { ROUNDS = 2000, PROJECTS_MAX = 3 };

static const char *const hosts[] = {"a.example.net", "*.example.net", "example.org:8080",
                                    "pypi.org", "127.0.0.1:8080"};
static const char *const targets[] = {"a.example.net:443", "b.example.net:80", "example.org:8080",
                                      "pypi.org:443",      "127.0.0.1:8080",   "example.com:443"};
static const char *const paths[] = {".env", "~/.ssh", "/srv", "../other"};
static const char *const roots[] = {"/w/a/b", "/w/a", "/w"};

#define PICK(dice, list) (list)[dice_below(dice, COUNT_OF(list))]

static void append_section(struct buffer *text, struct dice *dice)
{
    if (dice_below(dice, 3) > 0) {
        buffer_printf(text, "\"networkAccess\": \"%s\",",
                      network_access_names[dice_below(dice, 3)]);
    }
    if (dice_below(dice, 2) > 0) {
        buffer_printf(text, "\"publishPorts\": [%zu],", 1 + dice_below(dice, 9000));
    }
    buffer_append_text(text, "\"rules\": [");
    for (size_t left = dice_below(dice, 5); left > 0; left--) {
        const size_t capability = dice_below(dice, 3);
        buffer_printf(text, "{\"capability\": \"%s\", \"match\": [\"%s\"], \"effect\": \"%s\"}%s",
                      capability_names[capability],
                      capability == CAPABILITY_NETWORK ? PICK(dice, hosts) : PICK(dice, paths),
                      dice_below(dice, 2) > 0 ? "allow" : "deny", left > 1 ? "," : "");
    }
    buffer_append_text(text, "]");
}

static struct sandbox_file *parse(const char *path, struct bytes text)
{
    struct document document;
    assert_true(document_parse(&document, path, text));
    struct reload_value *const value = sandbox_file_parse(&document);
    assert_non_null(value);
    document_free(&document);
    return CONTAINER_OF(value, struct sandbox_file, value);
}

static struct sandbox_file *random_file(struct dice *dice, const char *folder)
{
    static const char *const truths[] = {"true", "false"};
    static const char *const extras[] = {"", "\"ifUnavailable\": \"run\",",
                                         "\"bubblewrap\": \"/opt/bwrap\","};
    struct buffer text = {0};
    const char *const enabled = PICK(dice, truths);
    const char *const mcp = PICK(dice, truths);
    buffer_printf(&text, "{\"enabled\": %s, \"mcpSandboxing\": %s, ", enabled, mcp);
    buffer_append_text(&text, PICK(dice, extras));
    buffer_printf(&text, "\"workspaces\": {\"%s\": {", PICK(dice, roots));
    append_section(&text, dice);
    buffer_append_text(&text, "}},");
    append_section(&text, dice);
    buffer_append_text(&text, "}");
    char *const path = text_format("%s/.sonbal/sandbox.json", folder);
    struct sandbox_file *const file = parse(path, buffer_bytes(&text));
    free(path);
    buffer_free(&text);
    return file;
}

static bool reaches(const struct policy *policy, const char *target)
{
    struct endpoint endpoint;
    assert_null(endpoint_parse(bytes_of_text(target), &endpoint));
    struct hostname_rules rules = policy_hostname_rules(policy);
    const bool allowed = hostname_rules_judge(&rules, &endpoint, NULL).verdict == HOST_ALLOWED;
    hostname_rules_free(&rules);
    return allowed;
}

/* Returns whether `tight` reaches fewer hosts. */
static bool assert_no_looser(const struct policy *tight, const struct policy *loose)
{
    assert_true(tight->enabled >= loose->enabled);
    assert_true(tight->mcp_sandboxing >= loose->mcp_sandboxing);
    assert_true(tight->run_if_unavailable == loose->run_if_unavailable);
    assert_true(tight->network <= loose->network);
    assert_true((tight->bubblewrap == NULL) == (loose->bubblewrap == NULL));
    assert_memory_equal(tight->published.items, loose->published.items,
                        sizeof tight->published.items);
    /* Its rules are the same ones, after deny rules. */
    assert_true(tight->rules.count >= loose->rules.count);
    const size_t added = tight->rules.count - loose->rules.count;
    for (size_t index = 0; index < tight->rules.count; index++) {
        const struct policy_rule *const rule = &tight->rules.items[index];
        assert_true(rule->allow == (index >= added && loose->rules.items[index - added].allow));
        if (index >= added) {
            assert_string_equal(rule->match, loose->rules.items[index - added].match);
        }
    }
    bool fewer = false;
    for (size_t index = 0; index < COUNT_OF(targets); index++) {
        assert_true(reaches(tight, targets[index]) <= reaches(loose, targets[index]));
        fewer |= reaches(tight, targets[index]) < reaches(loose, targets[index]);
    }
    return fewer;
}

static void no_project_file_loosens_anything(void **state)
{
    (void)state;
    struct dice dice = {{6, 6, 6}};
    size_t tightened = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct sandbox_file *const global = random_file(&dice, "/etc");
        struct sandbox_file *owned[PROJECTS_MAX];
        const struct sandbox_file *projects[PROJECTS_MAX];
        struct merge_input input = {roots[0], "/home/u", round % 8 > 0 ? global : NULL, NULL, 0};
        struct policy loose = policy_merge(&input);
        for (size_t index = PROJECTS_MAX; index-- > 0;) {
            projects[index] = owned[index] = random_file(&dice, roots[index]);
            input.projects = &projects[index];
            input.project_count++;
            const struct policy tight = policy_merge(&input);
            tightened += assert_no_looser(&tight, &loose);
            policy_free(&loose);
            loose = tight;
        }
        policy_free(&loose);
        global->value.release(&global->value);
        for (size_t index = 0; index < PROJECTS_MAX; index++) {
            owned[index]->value.release(&owned[index]->value);
        }
    }
    assert_true(tightened > ROUNDS / 4);
}

static void rules_come_in_order_with_their_sources(void **state)
{
    (void)state;
#define RULE(path)                                                                                 \
    "\"rules\": [{\"capability\": \"fs_read\", \"match\": [\"" path "\"], \"effect\": \"deny\"}]"
    struct sandbox_file *const global =
        parse("/etc/sandbox.json", bytes_of_text("{\"enabled\": true,\n" RULE(
                                       "top") ",\n\"workspaces\": {\n"
                                              "\"/w\": {" RULE("far") "},\n\"/w/a\": {" RULE(
                                                  "~/near") "},\n"
                                                            "\"/w/ab\": {" RULE("other") "}}}"));
    struct sandbox_file *const project =
        parse("/w/.sonbal/sandbox.json", bytes_of_text("{\"enabled\": true," RULE("own") "}"));
    const struct sandbox_file *const projects[] = {project};
    struct policy policy = policy_merge(&(struct merge_input){"/w/a/b", "/h", global, projects, 1});
    static const char *const expected[][2] = {{"/w/own", "/w/.sonbal/sandbox.json:1"},
                                              {"/h/near", "/etc/sandbox.json:5"},
                                              {"/w/far", "/etc/sandbox.json:4"},
                                              {"/w/a/b/top", "/etc/sandbox.json:2"}};
    assert_int_equal(policy.rules.count, COUNT_OF(expected));
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        assert_string_equal(policy.rules.items[index].match, expected[index][0]);
        assert_string_equal(policy.rules.items[index].source, expected[index][1]);
    }
    assert_int_equal(policy.network, NETWORK_BLOCKED);
    policy_free(&policy);
    global->value.release(&global->value);
    project->value.release(&project->value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_project_file_loosens_anything),
        cmocka_unit_test(rules_come_in_order_with_their_sources),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
