/* The input is read as sandbox.json, rules.json, sonbal.json and a grant. A refusal names the
 * file, and a project's sandbox.json by itself allows nothing. */
#include "tests/fuzz/fuzz.h"

#include "host/base/config/settings.h"
#include "host/layers/host_tools/grants/grant.h"
#include "host/layers/project/verdict.h"
#include "host/layers/sandbox/merge.h"
#include "runtime/base/text.h"
#include "tests/unit/core_rig.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROJECT_FILE "/home/user/project/.sonbal/sandbox.json"

/* It is both rules.json and sonbal.json. */
static int saved;

void fuzz_prepare(void)
{
    core_rig_open();
    const int folder = open(core_rig.folder, O_RDONLY | O_DIRECTORY);
    saved = openat(folder, "sonbal.json", O_WRONLY | O_CREAT, 0600);
    REQUIRE(mkdirat(folder, ".sonbal", 0700) == 0 &&
            linkat(folder, "sonbal.json", folder, RULES_FILE, 0) == 0);
    close(folder);
}

static void check_merges(const struct sandbox_file *file)
{
    struct merge_input input = {"/home/user/project", "/home/user", NULL, &file, 1};
    struct policy policy = policy_merge(&input);
    REQUIRE(policy.network == NETWORK_BLOCKED && !policy.run_if_unavailable &&
            policy.bubblewrap == NULL && policy.published.count == 0);
    for (size_t index = 0; index < policy.rules.count; index++) {
        REQUIRE(!policy.rules.items[index].allow);
    }
    policy_free(&policy);
    input.global = file;
    policy = policy_merge(&input);
    struct hostname_rules hosts = policy_hostname_rules(&policy);
    verdict_on_path(&policy, input.root, "src/main.c", true);
    hostname_rules_free(&hosts);
    policy_free(&policy);
}

static void try_sandbox(struct bytes input)
{
    struct document document = {0};
    struct reload_value *const value =
        document_parse(&document, PROJECT_FILE, input) ? sandbox_file_parse(&document) : NULL;
    if (value != NULL) {
        check_merges(CONTAINER_OF(value, struct sandbox_file, value));
        value->release(value);
    } else {
        REQUIRE(text_starts_with(document.problem, PROJECT_FILE ":"));
    }
    document_free(&document);
}

static void try_grant(struct bytes input)
{
    struct document document = {0};
    struct grant grant = {0};
    if (document_parse(&document, "grants.json", input) &&
        grant_from_json(&document, document.root, &grant)) {
        json_t *const stored = grant_to_json(&grant);
        grant_free(&grant);
        grant = (struct grant){0};
        REQUIRE(stored != NULL && grant_from_json(&document, stored, &grant));
        json_decref(stored);
    }
    grant_free(&grant);
    document_free(&document);
}

static void try_rules(void)
{
    char *problem = NULL;
    struct reload_file *const file = rules_open(core_rig.folder, &problem);
    if (file != NULL) {
        struct strings command = {0};
        strings_add(&command, "git");
        strings_add(&command, "status");
        free(verdict_on_command(rules_in(file), &command, RESOLUTION_SEARCH_PATH));
        strings_free(&command);
        reload_close(file);
    }
    REQUIRE(file != NULL || text_starts_with(problem, core_rig.folder));
    free(problem);
}

static void try_settings(void)
{
    document_free(&settings()->document);
    strings_free(&settings()->allowed_roots);
    strings_free(&settings()->environment);
    *settings() = (struct settings){0};
    const char *const fault = settings_load();
    REQUIRE(fault != NULL ? text_starts_with(fault, core_rig.folder)
                          : settings()->max_work_slots > 0);
}

void fuzz_one(struct bytes input)
{
    REQUIRE(pwrite(saved, input.data, input.length, 0) == (ssize_t)input.length &&
            ftruncate(saved, (off_t)input.length) == 0);
    try_sandbox(input);
    try_grant(input);
    try_rules();
    try_settings();
}
