/* Reads of one file that overlap. A read is held where it parses a file with the key "gate". */
#include "tests/unit/unit.h"

#include "host/layers/sandbox/reload.h"

#include <stdio.h>
#include <unistd.h>
#include <uv.h>

enum { FIRST, SECOND, READS };

struct number {
    struct reload_value value;
    json_int_t number;
};

struct waiter {
    struct reload_reader reader;
    struct reload_file *files[2]; /* The policy, and the gate behind it. */
    uv_sem_t reached;
    uv_sem_t opened;
    json_int_t seen;
};

static struct waiter waiters[READS];

static void release(struct reload_value *value)
{
    free(CONTAINER_OF(value, struct number, value));
}

static struct reload_value *parse(struct document *document)
{
    const json_t *const gate = json_object_get(document->root, "gate");
    if (gate != NULL) {
        struct waiter *const waiter = &waiters[json_integer_value(gate)];
        uv_sem_post(&waiter->reached);
        uv_sem_wait(&waiter->opened);
        uv_sem_post(&waiter->opened);
        return NULL;
    }
    struct number *const parsed = memory_allocate(sizeof *parsed);
    *parsed = (struct number){{release}, json_integer_value(json_object_get(document->root, "n"))};
    return &parsed->value;
}

static const struct reload_format format = {.parse = parse};

static json_int_t number_in(const struct reload_file *file)
{
    return CONTAINER_OF(file->value, struct number, value)->number;
}

static void on_read(struct reload_reader *reader, bool complete)
{
    struct waiter *const waiter = CONTAINER_OF(reader, struct waiter, reader);
    waiter->seen = complete ? number_in(waiter->files[0]) : -1;
}

static void save(const struct reload_file *file, const char *key, int number)
{
    FILE *const stream = fopen(file->path, "w");
    assert_non_null(stream);
    fprintf(stream, "{\"%s\": %d}", key, number);
    assert_int_equal(fclose(stream), 0);
}

static struct reload_file *make_file(const char *key, int number)
{
    char path[] = "/tmp/sonbal-live-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    struct reload_file *const file = reload_open(path, &format);
    save(file, key, number);
    return file;
}

static void remove_file(struct reload_file *file)
{
    assert_int_equal(unlink(file->path), 0);
    reload_close(file);
}

/* Returns once the policy has been read, and before that is applied. */
static void begin_read(int index, struct reload_file *policy)
{
    struct waiter *const waiter = &waiters[index];
    *waiter = (struct waiter){.reader = {on_read}, .files = {policy, make_file("gate", index)}};
    uv_sem_init(&waiter->reached, 0);
    uv_sem_init(&waiter->opened, 0);
    assert_true(reload_read(waiter->files, COUNT_OF(waiter->files), &waiter->reader));
    uv_sem_wait(&waiter->reached);
}

static void end_read(int index)
{
    struct waiter *const waiter = &waiters[index];
    uv_sem_post(&waiter->opened);
    while (waiter->seen == 0) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    uv_sem_destroy(&waiter->reached);
    uv_sem_destroy(&waiter->opened);
    remove_file(waiter->files[1]);
}

static void save_and_revert(int ends_first, int ends_last)
{
    struct reload_file *const policy = make_file("n", 1);
    reload_read_now(policy);
    save(policy, "n", 2);
    begin_read(FIRST, policy);
    save(policy, "n", 1);
    begin_read(SECOND, policy);
    end_read(ends_first);
    end_read(ends_last);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    const json_int_t kept = number_in(policy);
    remove_file(policy);
    assert_int_equal(waiters[SECOND].seen, 1);
    assert_int_equal(kept, 1);
}

static void a_read_that_begins_after_a_revert_never_gets_what_was_reverted(void **state)
{
    (void)state;
    save_and_revert(FIRST, SECOND);
}

static void a_slow_read_does_not_bring_back_what_was_reverted(void **state)
{
    (void)state;
    save_and_revert(SECOND, FIRST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_that_begins_after_a_revert_never_gets_what_was_reverted),
        cmocka_unit_test(a_slow_read_does_not_bring_back_what_was_reverted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
