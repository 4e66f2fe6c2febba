#include "tests/unit/unit.h"

#include "host/layers/project/verdict.h"

#include <string.h>

static struct strings words_of(const char *line)
{
    struct strings words = {0};
    for (size_t length = 0; *line != '\0'; line += length + (line[length] == ' ')) {
        length = strcspn(line, " ");
        strings_take(&words, text_format("%.*s", (int)length, line));
    }
    return words;
}

/* Each line must be refused by the rule `refuser`, or with NULL, be allowed. */
static void check(const char *entry, const char *blocked, const char *refuser,
                  const char *const *lines)
{
    static char source[] = "rules.json:7";
    struct strings command = words_of(entry);
    struct rules rules = {.commands = &command, .list_sources = {source, source}};
    strings_add(&rules.lists[RULES_ALLOWED], entry);
    rules.lists[RULES_BLOCKED_ARGS] = words_of(blocked);
    for (; *lines != NULL; lines++) {
        struct strings arguments = words_of(*lines);
        char *const why = verdict_on_command(&rules, &arguments, RESOLUTION_SEARCH_PATH);
        if (refuser == NULL ? why != NULL
                            : why == NULL || !strstr(why, refuser) || !strstr(why, source)) {
            fail_msg("%s: %s", *lines, why != NULL ? why : "allowed");
        }
        free(why);
        strings_free(&arguments);
    }
    strings_free(&rules.lists[RULES_ALLOWED]);
    strings_free(&rules.lists[RULES_BLOCKED_ARGS]);
    strings_free(&command);
}

#define LINES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char usual[] = "-c -e --eval";

static void an_entry_is_leading_whole_words(void **state)
{
    (void)state;
    check("git status", "", NULL, LINES("git status", "git status -s x"));
    check("git status", "", "commands.allowed",
          LINES("git", "git statusx", "git -c x=y status", "gitx status", "Git status"));
    check("ls", "", "commands.allowed", LINES("./ls", "/bin/ls", "lsof", "l"));
    check("build/*", "", NULL, LINES("build/test", "build/sub/test -v"));
    check("build/*", "", "commands.allowed", LINES("build", "builder/x", "build/../../bin/sh"));
    check("*", "", NULL, LINES("anything at all", "../x"));
}

static void inline_code_is_blocked_however_it_is_spelled(void **state)
{
    (void)state;
    check("*", usual, "blocked_args",
          LINES("python3 -c x", "python -cprint(1)", "python3.12 -Ic x", "/usr/bin/pypy3 -u -c x",
                "python3 -W ignore -c x", "python3 -Xdev -c x", "sh -c x", "bash -euc x",
                "bash -o pipefail -c x", "bash -oc pipefail x", "bash -eo pipefail -c x",
                "bash +O extglob --norc -c x", "node -e x", "node --eval=x", "node -p x",
                "node -pe x", "node --print x", "node -r ./a.js -e x", "node --import a --eval x",
                "node --title=a -e x", "perl -lne x", "perl -E x", "perl -i.bak -pe x",
                "ruby -Ilib -e x", "env A=1 python3 -c x", "timeout 5 sh -c x",
                "uv run python -c x", "find . -exec sh -c x ;", "busybox sh -c x"));
    check("*", "-i --inspect", "blocked_args", LINES("python3 -ui", "node --inspect=1 a.js"));
}

static void other_programs_and_a_scripts_own_options_pass(void **state)
{
    (void)state;
    check("*", usual, NULL,
          LINES("grep -c x", "grep -e sh -c", "cc -c a.c", "sed -e x", "sha256sum -c sums",
                "python3 a.py -c", "python3 -m pytest -c x", "python3 -mpip install -e .",
                "python3 -um pip -e", "python3 -Wonce a.py", "python3 -W ignore a.py -c",
                "python3 -- -c", "python3 - -c", "python3-config -c", "sh -e a.sh", "sh a.sh -c",
                "bash -euo pipefail a.sh -c", "node -c a.js", "node a.js --eval", "node --test",
                "perl -Mstrict a.pl", "ruby -c a.rb", "env", "python3",
                "timeout 5 python3 a.py -c"));
    check("*", "-c", NULL, LINES("node -e x"));
    check("*", "", NULL, LINES("python3 -c x"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_is_leading_whole_words),
        cmocka_unit_test(inline_code_is_blocked_however_it_is_spelled),
        cmocka_unit_test(other_programs_and_a_scripts_own_options_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
