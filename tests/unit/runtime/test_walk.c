#include "tests/unit/unit.h"

#include "runtime/base/buffer.h"
#include "runtime/base/walk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *top;

static int make_tree(void **state)
{
    (void)state;
    char pattern[] = "/tmp/sonbal-walk-XXXXXX";
    top = realpath(mkdtemp(pattern), NULL);
    char *const whole = text_format("%s/a/./b/", top);
    const bool made = chdir(top) == 0 && mkdir("a", 0700) == 0 && mkdir("a/b", 0700) == 0 &&
                      symlink("a/b", "near") == 0 && symlink(whole, "far") == 0 &&
                      symlink("../..", "a/b/up") == 0 && symlink("loop", "loop") == 0;
    free(whole);
    return !made;
}

static int remove_tree(void **state)
{
    (void)state;
    const int failed = remove("a/b/up") || remove("a/b") || remove("a") || remove("near") ||
                       remove("far") || remove("loop") || remove(top);
    free(top);
    return failed;
}

/* `steps` has each entry under the top, and a link with "@". */
static void check(const char *relative, const char *steps, const char *end)
{
    char *const path = text_format("%s/%s", top, relative);
    struct path_walk walk = path_walk_begin(path);
    struct buffer seen = {0};
    while (path_walk_next(&walk)) {
        if (strlen(walk.entry) > strlen(top)) {
            buffer_printf(&seen, "%s%s ", walk.entry + strlen(top) + 1, walk.is_link ? "@" : "");
        }
    }
    assert_int_equal(walk.error, 0);
    assert_string_equal(buffer_text(&seen), steps);
    assert_string_equal(walk.folder + strlen(top), end);
    buffer_free(&seen);
    path_walk_free(&walk);
    free(path);
}

static void each_entry_on_the_way_is_shown_where_it_really_is(void **state)
{
    (void)state;
    check("a//./b/", "a a/b ", "/a/b");
    check("near/..", "near@ a a/b ", "/a");
    check("far/up/a", "far@ a a/b a/b/up@ a ", "/a");
    check("near/new/deeper", "near@ a a/b a/b/new a/b/new/deeper ", "/a/b/new/deeper");
}

static int error_of(char *path)
{
    struct path_walk walk = path_walk_begin(path);
    while (path_walk_next(&walk)) {
    }
    path_walk_free(&walk);
    free(path);
    return walk.error;
}

static void a_name_that_cannot_be_followed_ends_the_walk_with_its_cause(void **state)
{
    (void)state;
    assert_int_equal(error_of(text_format("%s/loop/a", top)), ELOOP);
    assert_int_equal(error_of(text_format("%s/%0300d/../a", top, 0)), ENAMETOOLONG);
    assert_int_equal(error_of(text_format("/../..%s/a", top)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_entry_on_the_way_is_shown_where_it_really_is),
        cmocka_unit_test(a_name_that_cannot_be_followed_ends_the_walk_with_its_cause),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
