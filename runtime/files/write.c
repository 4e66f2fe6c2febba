/* Makes or replaces a whole file. */
#include "runtime/files/replace.h"

#include "runtime/files/helper.h"

/* How much of the old file is searched for a CRLF. */
enum { SAMPLE_BYTES = 64 * 1024 };

/* Records what the old content had that the new lacks, since a model seldom notices either. */
static void compare_forms(const struct replacement *replacement, struct bytes content,
                          struct file_answer *answer)
{
    struct buffer start = {0};
    if (replacement->file >= 0 && file_read_at(replacement->file, 0, SAMPLE_BYTES, &start)) {
        const enum file_encoding encoding = encoding_declared(content);
        answer->encoding = encoding_declared(buffer_bytes(&start));
        answer->dropped_bom =
            answer->encoding != ENCODING_UNDECLARED && answer->encoding != encoding;
        answer->dropped_crlf =
            bytes_contain(buffer_bytes(&start), encodings[answer->encoding].crlf) &&
            bytes_contain(content, encodings[encoding].newline) &&
            !bytes_contain(content, encodings[encoding].crlf);
    }
    answer->replaced = replacement->exists;
    answer->old_size = replacement->exists ? (uint64_t)replacement->old.st_size : 0;
    buffer_free(&start);
}

void file_write(const struct file_call *call, int root, struct file_answer *answer)
{
    const struct file_request *const request = call->request;
    struct buffer input = {0};
    if (file_fits(request, request->input_length, LIMIT_WRITE, answer) &&
        file_take_input(call, &input, answer)) {
        struct replacement replacement;
        if (replace_begin(&replacement, call, root, true, answer)) {
            compare_forms(&replacement, buffer_bytes(&input), answer);
            replace_commit(&replacement, buffer_bytes(&input), request->check_revision, answer);
        }
        replace_end(&replacement);
    }
    buffer_free(&input);
}
