/* Each property compares a capture with the whole of what was written to it. */
#include "runtime/execution/capture.h"
#include "tests/unit/samples.h"

#include "runtime/base/text.h"

enum { ROUNDS = 3000, LIMIT_MAX = 24, PIECES_MAX = 48 };

struct trial {
    struct dice *dice;
    struct capture capture;
    struct bytes written;
    /* What must be kept is everything outside these. They are equal when nothing is lost. */
    size_t gap_start;
    size_t gap_end;
};

static void assert_holds(const struct buffer *found, struct bytes written, size_t start, size_t end)
{
    assert_int_equal(found->length, end - start);
    assert_memory_equal(buffer_text(found), written.data + start, end - start);
}

static void write_some(struct trial *trial, size_t available)
{
    const size_t most = dice_below(trial->dice, 2) == 0 ? size_min(available, 3) : available;
    const size_t count = dice_below(trial->dice, most + 1);
    struct bytes *const written = &trial->written;
    const struct capture *const capture = &trial->capture;
    capture_append(&trial->capture, (struct bytes){written->data + written->length, count});
    written->length += count;
    trial->gap_start = trial->gap_end = written->length;
    if (written->length > capture->head_limit + capture->tail_limit) {
        trial->gap_start = sample_cut_before(*written, capture->head_limit);
        trial->gap_end = sample_cut_after(*written, written->length - capture->tail_limit);
    }
}

/* Checks `property` after each of many writes, which are cut anywhere. */
static void for_each_write(unsigned short seed, void (*property)(const struct trial *trial))
{
    struct dice dice = {{seed, seed, seed}};
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer sample = {0};
        sample_append(&sample, &dice, dice_below(&dice, PIECES_MAX), round % 2 == 0);
        struct trial trial = {.dice = &dice, .written = {buffer_text(&sample), 0}};
        trial.capture.head_limit = dice_below(&dice, LIMIT_MAX);
        trial.capture.tail_limit = dice_below(&dice, LIMIT_MAX);
        do {
            write_some(&trial, sample.length - trial.written.length);
            property(&trial);
        } while (trial.written.length < sample.length);
        capture_free(&trial.capture);
        buffer_free(&sample);
    }
}

static void check_split(const struct trial *trial)
{
    const struct capture *const capture = &trial->capture;
    struct buffer head = {0};
    struct buffer tail = {0};
    capture_split(capture, SIZE_MAX, &head, &tail);
    assert_int_equal(capture->total, trial->written.length);
    assert_int_equal(capture_has_gap(capture), trial->gap_start != trial->gap_end);
    assert_holds(&head, trial->written, 0, trial->gap_start);
    assert_holds(&tail, trial->written, trial->gap_end, trial->written.length);
    assert_true(capture->head.length <= capture->head_limit + TEXT_CONTEXT);
    assert_true(capture->ring.length <= capture->tail_limit + TEXT_CONTEXT);
    buffer_free(&head);
    buffer_free(&tail);
}

static void the_first_and_the_latest_bytes_are_kept_and_no_more(void **state)
{
    (void)state;
    for_each_write(1, check_split);
}

static void check_paging(const struct trial *trial)
{
    const struct bytes written = trial->written;
    size_t offset = 0;
    while (offset < written.length) {
        const size_t limit = 1 + dice_below(trial->dice, LIMIT_MAX);
        const size_t start = offset == trial->gap_start ? trial->gap_end : offset;
        const size_t bound = start < trial->gap_start ? trial->gap_start : written.length;
        const size_t wanted = size_min(start + limit, bound);
        const size_t before = sample_cut_before(written, wanted);
        const size_t end = before > start ? before : sample_cut_after(written, wanted);
        struct buffer page = {0};
        assert_int_equal(capture_read(&trial->capture, offset, written.length, limit, &page),
                         start);
        assert_holds(&page, written, start, end);
        buffer_free(&page);
        offset = end;
    }
}

static void pages_are_as_full_as_whole_characters_allow_and_skip_only_the_gap(void **state)
{
    (void)state;
    for_each_write(2, check_paging);
}

/* A client may keep a cursor until its bytes are lost, or make one up. */
static void check_any_cursor(const struct trial *trial)
{
    const size_t end = dice_below(trial->dice, 2) == 0 ? trial->written.length
                                                       : capture_end(&trial->capture, true);
    const size_t offset = dice_below(trial->dice, end + 1);
    const size_t limit = 1 + dice_below(trial->dice, LIMIT_MAX);
    const bool lost = offset >= trial->gap_start && offset < trial->gap_end;
    const size_t start = lost ? trial->gap_end : offset;
    struct buffer page = {0};
    assert_int_equal(capture_read(&trial->capture, offset, end, limit, &page), start);
    assert_holds(&page, trial->written, start, start + page.length);
    assert_int_equal(page.length > 0, start < end);
    assert_true(page.length <= limit + TEXT_CONTEXT);
    assert_true(page.length == 0 || start + page.length <= end);
    buffer_free(&page);
}

static void any_cursor_gives_the_exact_bytes_and_advances(void **state)
{
    (void)state;
    for_each_write(5, check_any_cursor);
}

static void check_latest(const struct trial *trial)
{
    const size_t total = trial->written.length;
    const size_t count = dice_below(trial->dice, total + 4);
    const size_t offset = total - size_min(count, total);
    const bool lost = offset >= trial->gap_start && offset < trial->gap_end;
    assert_int_equal(capture_latest(&trial->capture, count),
                     lost ? trial->gap_end : sample_cut_after(trial->written, offset));
}

static void the_latest_bytes_start_at_a_kept_character(void **state)
{
    (void)state;
    for_each_write(3, check_latest);
}

static void check_end(const struct trial *trial)
{
    assert_int_equal(capture_end(&trial->capture, false), trial->written.length);
    assert_int_equal(capture_end(&trial->capture, true), text_complete_length(trial->written));
}

static void an_open_stream_ends_before_a_partly_written_character(void **state)
{
    (void)state;
    for_each_write(4, check_end);
}

static void offsets_count_past_four_gibibytes(void **state)
{
    static const char block[1024 * 1024];
    const uint64_t blocks = 4097;
    struct capture capture = {.head_limit = 8, .tail_limit = 5};
    struct buffer last = {0};
    (void)state;
    for (uint64_t index = 0; index < blocks; index++) {
        capture_append(&capture, (struct bytes){block, sizeof block});
    }
    capture_append(&capture, bytes_of_text("ended"));
    assert_int_equal(capture_read(&capture, 8, capture.total, 100, &last), blocks * sizeof block);
    assert_string_equal(buffer_text(&last), "ended");
    buffer_free(&last);
    capture_free(&capture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_and_the_latest_bytes_are_kept_and_no_more),
        cmocka_unit_test(pages_are_as_full_as_whole_characters_allow_and_skip_only_the_gap),
        cmocka_unit_test(any_cursor_gives_the_exact_bytes_and_advances),
        cmocka_unit_test(the_latest_bytes_start_at_a_kept_character),
        cmocka_unit_test(an_open_stream_ends_before_a_partly_written_character),
        cmocka_unit_test(offsets_count_past_four_gibibytes),
    };
    return cmocka_run_group_tests(tests, use_utf8, NULL);
}
