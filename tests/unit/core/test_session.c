#include "host/core/mcp/session.h"

#include "tests/unit/unit.h"

static const uint64_t idle_ms = (uint64_t)24 * 60 * 60 * 1000;
static const uint64_t start_ms = 5000;

static void an_idle_session_expires_and_frees_its_place(void **state)
{
    (void)state;
    struct sessions sessions;
    sessions_open(&sessions);
    const struct secret id = session_add(&sessions, NULL, REVISION_2025_11_25, start_ms)->issued;
    session_add(&sessions, "adopted", REVISION_2025_11_25, start_ms);
    assert_null(session_find(&sessions, id.text, start_ms + idle_ms));
    assert_null(session_find(&sessions, "adopted", start_ms + idle_ms));
    assert_int_equal(sessions.count, 0);
    sessions_close(&sessions);
}

static void each_use_renews_only_its_own_session(void **state)
{
    (void)state;
    struct sessions sessions;
    sessions_open(&sessions);
    const struct session *const used = session_add(&sessions, NULL, REVISION_2025_06_18, start_ms);
    const struct secret id = used->issued;
    const struct secret other = session_add(&sessions, NULL, REVISION_2025_06_18, start_ms)->issued;
    uint64_t now_ms = start_ms;
    for (int day = 0; day < 60; day++) { /* Past 2^32 ms. */
        now_ms += idle_ms - 1;
        assert_ptr_equal(session_find(&sessions, id.text, now_ms), used);
    }
    assert_null(session_find(&sessions, other.text, now_ms));
    assert_null(session_find(&sessions, id.text, now_ms + idle_ms));
    sessions_close(&sessions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_session_expires_and_frees_its_place),
        cmocka_unit_test(each_use_renews_only_its_own_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
