#include "tests/unit/unit.h"

#include "host/layers/project/split.h"

#include <string.h>

/* The assignments in parentheses and the words in brackets, or else the problem. */
static char *outcome_of(const char *line)
{
    struct strings assignments = {0};
    struct strings words = {0};
    struct buffer shown = {0};
    char *const problem = split_command(line, &assignments, &words);
    for (size_t index = 0; problem == NULL && index < assignments.count; index++) {
        buffer_printf(&shown, "(%s)", assignments.items[index]);
    }
    for (size_t index = 0; problem == NULL && index < words.count; index++) {
        buffer_printf(&shown, "[%s]", words.items[index]);
    }
    strings_free(&assignments);
    strings_free(&words);
    return problem != NULL ? problem : shown.data;
}

static void words_are_what_a_shell_would_pass(void **state)
{
    static const char *const cases[][2] = {
        {" a \t b\r\n", "[a][b]"},
        {"a '' \"\" x''y", "[a][][][xy]"},
        {"a\\ b 'c\\' \"d\\e\\\\\\$\\\"\"", "[a b][c\\][d\\e\\$\"]"},
        {"a \\\n  b\\\r\nc \"d\\\ne\" 'f\\\ng'", "[a][bc][de][f\\\ng]"},
        {"git commit -m 'one\n\ntwo'", "[git][commit][-m][one\n\ntwo]"},
        {"grep end$ \"end$\" $ \\", "[grep][end$][end$][$][\\]"},
        {"git log HEAD~1 HEAD@{2} {a}..{b} a#b !x",
         "[git][log][HEAD~1][HEAD@{2}][{a}..{b}][a#b][!x]"},
        {"find . -exec rm {} \\; '|' \\* \"~\"", "[find][.][-exec][rm][{}][;][|][*][~]"},
        {"[ -f x ]", "[[][-f][x][]]"},
        {"# why\nls # it's; all\n", "[ls]"},
        {"A=1 _b='x y' C= D=* make E=2", "(A=1)(_b=x y)(C=)(D=*)[make][E=2]"},
        {"'A'=1 x", "[A=1][x]"},
        {"A\\=1 x", "[A=1][x]"},
        {"1A=1 x", "[1A=1][x]"},
    };
    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char *const outcome = outcome_of(cases[index][0]);
        assert_string_equal(outcome, cases[index][1]);
        free(outcome);
    }
}

static void what_needs_a_shell_is_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"a|b", "'|'"},
        {"a && b", "'&'"},
        {"a;", "';'"},
        {"a 2>x", "'>'"},
        {"a <x", "'<'"},
        {"(a)", "'('"},
        {"a $X", "'$'"},
        {"a \"${X}\"", "'$'"},
        {"a \"$(b)\"", "'$'"},
        {"a $'\\n'", "'$'"},
        {"a $\\\nX", "'$'"},
        {"a \"`b`\"", "'`'"},
        {"a *.c", "'*'"},
        {"a b?", "'?'"},
        {"a x[0-9]", "'['"},
        {"a ~/x", "'~'"},
        {"A=b:~/x a", "'~'"},
        {"a {b,c}", "'{'"},
        {"a {1..3}", "'{'"},
        {"a\nb", "second"},
        {"a # x\nb", "second"},
        {"a 'b", "never closed"},
        {"a \"b\\\"", "never closed"},
        {" ", "no program"},
        {"'' a", "no program"},
        {"A=1", "no program"},
    };
    (void)state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char *const outcome = outcome_of(cases[index][0]);
        if (strstr(outcome, cases[index][1]) == NULL || outcome[0] == '[') {
            fail_msg("%s gave %s", cases[index][0], outcome);
        }
        free(outcome);
    }
}

static void the_number_of_words_is_bounded(void **state)
{
    struct buffer line = {0};
    (void)state;
    for (size_t count = 1; count <= SPLIT_WORDS_MAX + 1; count++) {
        buffer_append_text(&line, "a ");
        char *const outcome = count >= SPLIT_WORDS_MAX ? outcome_of(line.data) : NULL;
        assert_true(outcome == NULL || (outcome[0] == '[') == (count == SPLIT_WORDS_MAX));
        free(outcome);
    }
    buffer_free(&line);
}

/* Quotes one character in one of the three ways. */
static void append_quoted(struct buffer *line, struct dice *dice, char letter)
{
    const size_t way = dice_below(dice, 3);
    if (way == 0 && letter != '\n' && letter != '\r') {
        buffer_printf(line, "\\%c", letter);
    } else if (way == 1 && letter != '\'') {
        buffer_printf(line, "'%c'", letter);
    } else {
        buffer_printf(line, "\"%s%c\"", strchr("$`\"\\", letter) != NULL ? "\\" : "", letter);
    }
}

static void any_quoted_words_come_back_whole(void **state)
{
    static const char letters[] = "a= \t\r\n'\"\\$`|&;<>()*?[]{},~#!\xC3\xA9";
    struct dice dice = {{7, 8, 9}};
    (void)state;
    for (int turn = 0; turn < 5000; turn++) {
        struct buffer line = {0};
        struct buffer expected = {0};
        for (size_t words = 1 + dice_below(&dice, 4); words > 0; words--) {
            buffer_append_text(&expected, "[");
            for (size_t length = 1 + dice_below(&dice, 5); length > 0; length--) {
                const char letter = letters[dice_below(&dice, strlen(letters))];
                append_quoted(&line, &dice, letter);
                buffer_append(&expected, &letter, 1);
            }
            buffer_append_text(&line, " ");
            buffer_append_text(&expected, "]");
        }
        char *const outcome = outcome_of(buffer_text(&line));
        assert_string_equal(outcome, buffer_text(&expected));
        free(outcome);
        buffer_free(&line);
        buffer_free(&expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_what_a_shell_would_pass),
        cmocka_unit_test(what_needs_a_shell_is_refused_by_name),
        cmocka_unit_test(the_number_of_words_is_bounded),
        cmocka_unit_test(any_quoted_words_come_back_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
