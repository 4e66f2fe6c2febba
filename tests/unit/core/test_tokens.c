/* Seeded histories of rotations, beside a reference that only counts each root's generations. */
#include "host/core/work/rotation.h"
#include "tests/unit/unit.h"

enum { ROOTS = 3, STEPS = 30000, RECENT = 8 };

/* An operation or a token, with its root's generation when it was made. */
struct issued {
    struct secret secret;
    size_t root;
    unsigned generation;
};

struct series {
    struct issued items[STEPS];
    size_t count;
};

static const struct root roots[ROOTS] = {{"/a", {1, 1, 0}}, {"/a/b", {1, 2, 0}}, {"/c", {2, 1, 0}}};

static struct {
    uint64_t now_ms;
    struct {
        unsigned generation;
        uint64_t ready_ms;
        const struct issued *operation; /* The one that made this generation, and its token. */
        const struct issued *token;
    } roots[ROOTS];
    struct series operations;
    struct series tokens;
    unsigned seen[ROTATION_FULL];
} model = {.now_ms = 1};

static const struct issued *add(struct series *series, struct secret secret, size_t root)
{
    series->items[series->count] = (struct issued){secret, root, model.roots[root].generation};
    return &series->items[series->count++];
}

static const struct issued *pick(const struct series *series, struct dice *dice)
{
    const size_t range = dice_below(dice, 4) == 0 ? series->count : size_min(series->count, RECENT);
    return &series->items[series->count - 1 - dice_below(dice, range)];
}

static void commit(const struct issued *operation, size_t root)
{
    const bool repeated = operation == model.roots[root].operation;
    const size_t age = model.operations.count - (size_t)(operation - model.operations.items);
    const bool current = operation->root == root && age <= OPERATIONS_MAX &&
                         operation->generation == model.roots[root].generation;
    const uint64_t ready_ms = model.roots[root].ready_ms;
    const enum rotation_status expected = repeated                  ? ROTATION_DONE
                                          : !current                ? ROTATION_STALE
                                          : model.now_ms < ready_ms ? ROTATION_COOLDOWN
                                                                    : ROTATION_DONE;
    const struct rotation rotation =
        rotation_commit(&roots[root], roots[root].path, operation->secret.text, model.now_ms);
    assert_int_equal(rotation.status, expected);
    model.seen[expected]++;
    if (expected == ROTATION_COOLDOWN) {
        assert_int_equal(rotation.retry_after_ms, ready_ms - model.now_ms);
    } else if (repeated) {
        assert_string_equal(rotation.workspace->token.text, model.roots[root].token->secret.text);
    } else if (expected == ROTATION_DONE) {
        model.roots[root].generation++;
        model.roots[root].ready_ms = model.now_ms + ROTATION_COOLDOWN_MS;
        model.roots[root].operation = operation;
        model.roots[root].token = add(&model.tokens, rotation.workspace->token, root);
    }
}

static void check_token(const struct issued *token)
{
    const struct workspace *const workspace = workspace_of_token(token->secret.text);
    assert_int_equal(workspace != NULL, token == model.roots[token->root].token);
    if (workspace != NULL) {
        assert_string_equal(workspace->root.path, roots[token->root].path);
    }
}

static const struct issued *prepare(size_t root)
{
    return add(&model.operations, rotation_prepare(&roots[root]), root);
}

static void only_the_latest_token_of_each_root_passes_the_fence(void **state)
{
    struct dice dice = {{1, 2, 3}};
    (void)state;
    commit(prepare(0), 0);
    for (size_t step = 0; step < STEPS - 2 * OPERATIONS_MAX; step++) {
        const size_t root = dice_below(&dice, ROOTS);
        const struct issued *const operation = pick(&model.operations, &dice);
        const size_t choice = dice_below(&dice, 8);
        if (choice < 2) {
            prepare(root);
        } else if (choice < 7) {
            commit(operation, choice == 2 ? root : operation->root);
        } else {
            model.now_ms += dice_below(&dice, 5) * ROTATION_COOLDOWN_MS / 4;
        }
        check_token(pick(&model.tokens, &dice));
        assert_null(workspace_of_token(operation->secret.text));
        assert_null(workspace_of_token(""));
    }
    for (size_t status = 0; status < COUNT_OF(model.seen); status++) {
        assert_true(model.seen[status] > 1000);
    }
}

static void exactly_the_latest_operations_are_remembered(void **state)
{
    (void)state;
    model.now_ms += ROTATION_COOLDOWN_MS;
    const struct issued *const forgotten = prepare(0);
    const struct issued *const kept = prepare(0);
    for (size_t count = 1; count < OPERATIONS_MAX; count++) {
        prepare(1);
    }
    commit(forgotten, 0);
    commit(kept, 0);
    assert_ptr_equal(model.roots[0].operation, kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_latest_token_of_each_root_passes_the_fence),
        cmocka_unit_test(exactly_the_latest_operations_are_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
