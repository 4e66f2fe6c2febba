/* Reads part of a file, by offset or by line. */
#include "runtime/files/resolved_path.h"

#include "runtime/base/io.h"
#include "runtime/files/helper.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { READ_ATTEMPTS = 3, SCAN_BYTES = 64 * 1024 };

/* Sets the answer's offset to where `line` starts. */
static void find_line(int file, uint64_t line, struct file_answer *answer)
{
    char chunk[SCAN_BYTES];
    uint64_t position = 0;
    uint64_t passed = 0;
    bool ended = false; /* The last chunk stopped inside a code unit. */
    answer->offset = 0;
    while (passed + 1 < line) {
        const ssize_t count = ended ? 0 : pread(file, chunk, sizeof chunk, (off_t)position);
        if (count < 0) {
            file_fail(answer);
            return;
        }
        if (count == 0) {
            answer->status = FILE_OUT_OF_RANGE;
            answer->line = passed + (position > answer->offset);
            return;
        }
        uint64_t counted = 0;
        const size_t length = encoding_take_lines(
            answer->encoding, (struct bytes){chunk, (size_t)count}, line - 1 - passed, &counted);
        answer->offset = counted > 0 ? position + length : answer->offset;
        passed += counted;
        position += (uint64_t)count;
        ended = (size_t)count % encodings[answer->encoding].newline.length != 0;
    }
}

size_t file_cut_page(const struct file_request *request, struct bytes found, size_t limit,
                     struct file_answer *answer)
{
    const size_t fitting = encoding_fit(answer->encoding, found, answer->offset, limit);
    if (request->start_line == 0) {
        return fitting;
    }
    const uint64_t wanted = request->line_count > 0 ? request->line_count : UINT64_MAX;
    uint64_t counted = 0;
    const size_t whole = encoding_take_lines(answer->encoding, (struct bytes){found.data, fitting},
                                             wanted, &counted);
    answer->line = request->start_line + counted;
    return counted == wanted || (counted > 0 && fitting < found.length) ? whole : fitting;
}

/* Sets the answer's encoding, and its offset to where the request starts. */
static bool find_start(int file, const struct file_request *request, struct file_answer *answer)
{
    char start[ENCODING_BYTES_MAX];
    const ssize_t count = pread(file, start, sizeof start, 0);
    if (count < 0) {
        file_fail(answer);
        return false;
    }
    answer->encoding = encoding_declared((struct bytes){start, (size_t)count});
    answer->offset = request->offset;
    if (request->start_line > 0) {
        find_line(file, request->start_line, answer);
    } else if (request->offset > answer->file_size &&
               pread(file, start, 1, (off_t)request->offset - 1) != 1) {
        /* The size alone does not decide, because a file in /proc holds more than it reports. */
        answer->status = FILE_OUT_OF_RANGE;
    }
    return answer->status == FILE_OK;
}

static void read_part(int file, const struct file_request *request, struct file_answer *answer,
                      struct buffer *content)
{
    if (request->check_revision && request->expected_revision != answer->revision) {
        answer->status = FILE_REVISION_MISMATCH;
        return;
    }
    if (!find_start(file, request, answer)) {
        return;
    }
    /* Bytes past the limit show whether the cut splits a character, and whether more follows. */
    const size_t limit = (size_t)request->maximum_bytes;
    if (!file_read_at(file, answer->offset, limit + ENCODING_BYTES_MAX, content)) {
        file_fail(answer);
        return;
    }
    const size_t length = file_cut_page(request, buffer_bytes(content), limit, answer);
    answer->at_end = length == content->length;
    content->length = length;
    if (answer->offset + length > answer->file_size) {
        answer->file_size = answer->offset + length;
    }
}

/* For a file that was written during the read: whether the page is still where it was found, and
 * holds the same bytes. That is so if the file was only appended to. */
static bool page_stands(int file, const struct file_request *request, struct file_answer answer,
                        struct bytes page)
{
    const uint64_t offset = answer.offset;
    struct buffer again = {0};
    const bool stands = find_start(file, request, &answer) && answer.offset == offset &&
                        file_read_at(file, offset, page.length, &again) &&
                        again.length == page.length &&
                        memcmp(buffer_text(&again), page.data, page.length) == 0;
    buffer_free(&again);
    return stands;
}

/* The kernel alone is quickest, but it knows no rules or other spellings, and refuses every
 * absolute link. */
static int open_file(const struct file_call *call, int root, struct stat *status,
                     struct file_answer *answer)
{
    if (!call->request->has_rules) {
        const int file = file_open_regular(root, call->arguments[0], status, answer);
        if (answer->error != EXDEV && answer->error != ENOENT && answer->error != ENAMETOOLONG) {
            return file;
        }
        *answer = (struct file_answer){0};
    }
    struct resolved_path resolved;
    const int file = resolved_path_find(&resolved, call, root, answer)
                         ? file_open_regular(root, resolved_path_text(&resolved), status, answer)
                         : -1;
    resolved_path_free(&resolved);
    return file;
}

static void locate(const struct file_call *call, int root, struct file_answer *answer,
                   struct buffer *content)
{
    struct file_request listing = *call->request;
    struct file_call as_folder = *call;
    listing.operation = FILE_LIST;
    as_folder.request = &listing;
    struct resolved_path resolved;
    if (resolved_path_find(&resolved, &as_folder, root, answer)) {
        struct stat status;
        buffer_append_text(content, resolved_path_text(&resolved));
        answer->mode = S_IFDIR;
        int file =
            resolved.found < resolved.path.length ? open_file(call, root, &status, answer) : -1;
        if (file >= 0) {
            file_fits(call->request, (uint64_t)status.st_size, LIMIT_READ, answer);
        }
        io_close(&file);
    }
    resolved_path_free(&resolved);
}

void file_read(const struct file_call *call, int root, struct file_answer *answer,
               struct buffer *content)
{
    if (call->request->only_locates) {
        locate(call, root, answer, content);
        return;
    }
    struct stat status;
    int file = open_file(call, root, &status, answer);
    for (int attempt = 0; file >= 0 && attempt < READ_ATTEMPTS; attempt++) {
        *answer = (struct file_answer){
            .mode = status.st_mode,
            .revision = file_revision(&status),
            .file_size = (uint64_t)status.st_size,
        };
        content->length = 0;
        if (file_fits(call->request, answer->file_size, LIMIT_READ, answer)) {
            read_part(file, call->request, answer, content);
        }
        if (fstat(file, &status) != 0) {
            file_fail(answer);
        }
        if (answer->status != FILE_OK || file_revision(&status) == answer->revision ||
            page_stands(file, call->request, *answer, buffer_bytes(content))) {
            break;
        }
        answer->status = FILE_CHANGED;
    }
    io_close(&file);
}
