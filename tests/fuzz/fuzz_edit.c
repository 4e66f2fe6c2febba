/* What a client gives the file tools. The input is an old text and a new one on a line each, and
 * then a file. An edit changes nothing outside its match, a diff is empty only for equal files, and
 * a file that is decoded encodes to the same bytes. The two texts are also a glob and a path. */
#include "tests/fuzz/fuzz.h"

#include "host/base/text/glob.h"
#include "runtime/base/text.h"
#include "runtime/files/diff.h"
#include "runtime/files/edit_text.h"

#include <stdlib.h>
#include <string.h>

static void try_diff(struct bytes before, struct bytes after)
{
    struct buffer diff = {0};
    diff_append(&diff, "file", before, after, EDIT_DIFF_BYTES);
    REQUIRE((diff.length == 0) == bytes_equal(before, after) && diff.length < 4 * EDIT_DIFF_BYTES);
    REQUIRE(!text_is_valid(before) || !text_is_valid(after) || text_is_valid(buffer_bytes(&diff)));
    buffer_free(&diff);
}

static void try_edit(struct bytes file, const struct edit *edit)
{
    struct buffer text = {0};
    struct buffer nearest = {0};
    struct file_answer answer = {0};
    buffer_append(&text, file.data, file.length);
    if (!edit_text(&text, edit, SIZE_MAX, &answer, &nearest)) {
        REQUIRE(bytes_equal(buffer_bytes(&text), file) &&
                bytes_contain(file, buffer_bytes(&nearest)));
    } else if (answer.matches.count == 1) {
        const size_t start = (size_t)answer.matches.start;
        const size_t rest = file.length - (size_t)answer.matches.end;
        REQUIRE(text.length >= start + rest && memcmp(buffer_text(&text), file.data, start) == 0);
        REQUIRE(memcmp(buffer_text(&text) + text.length - rest, file.data + file.length - rest,
                       rest) == 0);
    }
    try_diff(file, buffer_bytes(&text));
    buffer_free(&nearest);
    buffer_free(&text);
}

static void try_encoding(struct bytes file)
{
    const enum file_encoding encoding = encoding_declared(file);
    struct buffer text = {0};
    struct buffer again = {0};
    if (encoding_is_wide(encoding) && encoding_decode(encoding, file, &text)) {
        REQUIRE(encoding_encode(encoding, buffer_bytes(&text), &again) &&
                bytes_equal(buffer_bytes(&again), file));
    }
    buffer_cut(&text, 0);
    REQUIRE(!encoding_is_wide(encoding) ||
            (encoding_show(encoding, file, 0, &text) && text_is_valid(buffer_bytes(&text))));
    buffer_free(&again);
    buffer_free(&text);
}

static void try_glob(const struct edit *edit)
{
    char *const glob = fuzz_string(edit->old);
    char *const path = fuzz_string(edit->new);
    struct strings alternatives = {0};
    const bool is_valid = glob_expand(glob, &alternatives) == NULL;
    REQUIRE(!is_valid || (alternatives.count > 0 && alternatives.count <= GLOB_ALTERNATIVES_MAX));
    for (size_t index = 0; is_valid && index < alternatives.count; index++) {
        const char *const each = alternatives.items[index];
        REQUIRE(!glob_fits(each, path) || strpbrk(each, "*?[\\/") != NULL ||
                strstr(path, each) != NULL);
    }
    strings_free(&alternatives);
    free(path);
    free(glob);
}

void fuzz_one(struct bytes input)
{
    struct edit edit = {.request.replace_all = input.length % 2};
    edit.old = fuzz_line(&input);
    edit.new = fuzz_line(&input);
    if (edit.old.length > 0) {
        try_edit(input, &edit);
    }
    try_diff(edit.new, input);
    try_encoding(input);
    try_glob(&edit);
}
