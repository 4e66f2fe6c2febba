/* Makes a list of edits: all of them in memory first, and only then on the disk. */
#include "runtime/files/replace.h"

#include "runtime/base/io.h"
#include "runtime/base/name.h"
#include "runtime/files/diff.h"
#include "runtime/files/edit_text.h"
#include "runtime/files/helper.h"
#include "runtime/files/inode.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_DIFF_BYTES_MIN = 400 };

struct edited_file {
    size_t first_edit;
    char *path; /* Where that edit's path leads. */
    uint64_t revision;
    enum file_encoding encoding;
    struct buffer raw;     /* As it was found. */
    struct buffer decoded; /* The same as UTF-8, if the encoding is wide. */
    struct buffer text;    /* With the edits so far, and decoded likewise. */
    struct buffer encoded; /* The final text, if the encoding is wide. */
};

struct batch {
    const struct file_call *call;
    int root;
    struct edit *edits;
    struct edit_outcome *outcomes;
    size_t count;
    struct edited_file *files;
    size_t file_count;
    struct buffer remark; /* The diff, or the nearest text. */
    /* The call as one edit alone would have made it. */
    struct strings arguments;
    struct file_request request;
};

/* Finds and opens an edit's file. Call replace_end afterwards, whatever this returns. */
static bool begin(struct batch *batch, size_t index, struct replacement *replacement,
                  struct file_answer *answer)
{
    free(batch->arguments.items[0]);
    batch->arguments.items[0] = memory_copy_text(batch->edits[index].path);
    const struct file_call call = {&batch->request, batch->call->root, batch->arguments.items, -1};
    *answer = (struct file_answer){.edit = (uint32_t)index};
    return replace_begin(replacement, &call, batch->root, false, answer);
}

static bool read_whole(const struct replacement *replacement, const struct file_request *request,
                       struct buffer *raw, struct file_answer *answer)
{
    const uint64_t size = (uint64_t)replacement->old.st_size;
    if (file_fits(request, size, LIMIT_READ, answer) &&
        file_fits(request, size, LIMIT_EDIT, answer)) {
        if (!file_read_at(replacement->file, 0, (size_t)size, raw)) {
            file_fail(answer);
        } else if (raw->length < size) {
            answer->status = FILE_CHANGED;
        }
    }
    return answer->status == FILE_OK;
}

static void fail_to_convert(struct file_answer *answer)
{
    file_fail(answer);
    answer->status = answer->error == EILSEQ ? FILE_ENCODING : answer->status;
}

static struct bytes text_before(const struct edited_file *file)
{
    return buffer_bytes(encoding_is_wide(file->encoding) ? &file->decoded : &file->raw);
}

static struct bytes raw_after(const struct edited_file *file)
{
    return buffer_bytes(encoding_is_wide(file->encoding) ? &file->encoded : &file->text);
}

/* Valid UTF-16 and UTF-32 convert to UTF-8 and back without a change. */
static bool load(const struct batch *batch, const struct replacement *replacement,
                 struct edited_file *file, struct file_answer *answer)
{
    if (!read_whole(replacement, &batch->request, &file->raw, answer)) {
        return false;
    }
    file->revision = file_revision(&replacement->old);
    answer->encoding = file->encoding = encoding_declared(buffer_bytes(&file->raw));
    const size_t bom = encodings[file->encoding].bom.length;
    if (encoding_is_wide(file->encoding) &&
        !encoding_decode(file->encoding,
                         (struct bytes){file->raw.data + bom, file->raw.length - bom},
                         &file->decoded)) {
        fail_to_convert(answer);
        return false;
    }
    buffer_append(&file->text, text_before(file).data, text_before(file).length);
    return true;
}

static void unload(struct edited_file *file)
{
    buffer_free(&file->raw);
    buffer_free(&file->decoded);
    buffer_free(&file->text);
    buffer_free(&file->encoded);
}

static bool apply(struct batch *batch, size_t index, struct edited_file *file,
                  struct file_answer *answer)
{
    const struct edit *const edit = &batch->edits[index];
    answer->encoding = file->encoding;
    answer->revision = file->revision;
    if (edit->request.check_revision && edit->request.expected_revision != file->revision) {
        answer->status = FILE_REVISION_MISMATCH;
        return false;
    }
    if (!edit_text(&file->text, edit, (size_t)batch->request.limits[LIMIT_EDIT], answer,
                   &batch->remark)) {
        return false;
    }
    batch->outcomes[file->first_edit].replacements += answer->matches.count;
    if (encoding_is_wide(file->encoding)) {
        buffer_cut(&file->encoded, 0);
        buffer_append(&file->encoded, encodings[file->encoding].bom.data,
                      encodings[file->encoding].bom.length);
        if (!encoding_encode(file->encoding, buffer_bytes(&file->text), &file->encoded)) {
            fail_to_convert(answer);
            return false;
        }
    }
    uint64_t held = 0;
    for (size_t each = 0; each < batch->file_count; each++) {
        const size_t after = batch->files[each].text.length;
        held += after > batch->files[each].raw.length ? after : batch->files[each].raw.length;
    }
    return file_fits(&batch->request, raw_after(file).length, LIMIT_WRITE, answer) &&
           file_fits(&batch->request, held, LIMIT_EDIT, answer);
}

/* Makes an edit in memory. Edits whose paths lead to one file build on each other. */
static bool plan(struct batch *batch, size_t index, const struct replacement *replacement,
                 struct file_answer *answer)
{
    const char *const path = resolved_path_text(&replacement->resolved);
    struct edited_file *file = batch->files;
    while (file < batch->files + batch->file_count && strcmp(file->path, path) != 0) {
        file++;
    }
    if (file == batch->files + batch->file_count) {
        batch->file_count++;
        *file = (struct edited_file){.first_edit = index, .path = memory_copy_text(path)};
        if (!load(batch, replacement, file, answer)) {
            return false;
        }
    }
    return apply(batch, index, file, answer);
}

static void record(struct batch *batch, const struct edited_file *file,
                   const struct file_answer *answer)
{
    struct edit_outcome *const outcome = &batch->outcomes[file->first_edit];
    outcome->is_written = answer->status == FILE_OK;
    outcome->revision = answer->revision;
    outcome->size = answer->file_size;
    outcome->inode = answer->inode;
}

/* If another program writes between the read and the lease, as a busy one always would, the lease
 * is still held, so a second try can succeed. Without one there is no point in trying again. */
static void edit_alone(struct batch *batch, struct file_answer *answer)
{
    struct edited_file *const file = batch->files;
    struct replacement replacement;
    struct stat now;
    if (begin(batch, 0, &replacement, answer) && plan(batch, 0, &replacement, answer)) {
        replace_commit(&replacement, raw_after(file), true, answer);
    }
    if (answer->status == FILE_CHANGED && replacement.held && replacement.users == USERS_NONE &&
        !replacement.swapped && !batch->edits[0].request.check_revision &&
        fstat(replacement.file, &now) == 0 && S_ISREG(now.st_mode)) {
        *answer = (struct file_answer){.mode = now.st_mode};
        replacement.old = now;
        replacement.contended = true;
        batch->outcomes[0].replacements = 0;
        unload(file);
        if (load(batch, &replacement, file, answer) && apply(batch, 0, file, answer)) {
            replace_commit(&replacement, raw_after(file), true, answer);
        }
    }
    record(batch, file, answer);
    replace_end(&replacement);
}

/* Writes a file if it still holds `expected`. A revision would not do, because writing one of two
 * hard links changes the other's. */
static bool exchange(struct batch *batch, const struct edited_file *file, struct bytes expected,
                     struct bytes content, struct file_answer *answer)
{
    struct replacement replacement;
    struct buffer found = {0};
    if (begin(batch, file->first_edit, &replacement, answer) &&
        read_whole(&replacement, &batch->request, &found, answer)) {
        if (bytes_equal(buffer_bytes(&found), expected) &&
            strcmp(resolved_path_text(&replacement.resolved), file->path) == 0) {
            replace_commit(&replacement, content, true, answer);
        } else {
            answer->status = FILE_CHANGED;
        }
    }
    buffer_free(&found);
    replace_end(&replacement);
    replace_free_draft();
    return answer->status == FILE_OK;
}

static void write_all_or_none(struct batch *batch, struct file_answer *answer)
{
    struct edited_file *file = batch->files;
    while (file < batch->files + batch->file_count &&
           exchange(batch, file, buffer_bytes(&file->raw), raw_after(file), answer)) {
        record(batch, file++, answer);
    }
    /* An edit may have left a file that is too large to read, and it must still be put back. */
    batch->request.limits[LIMIT_READ] = 0;
    while (answer->status != FILE_OK && file > batch->files) {
        struct file_answer undone;
        file--;
        batch->outcomes[file->first_edit].is_written =
            !exchange(batch, file, raw_after(file), buffer_bytes(&file->raw), &undone);
    }
}

static void edit_together(struct batch *batch, struct file_answer *answer)
{
    const uint64_t deadline = io_now_ms() + EDIT_PLANNING_MS;
    /* The edits outlive a server that ends, and its recorder then waits for this mark to go. */
    inode_mark_in_use(batch->root);
    for (size_t index = 0; index < batch->count && answer->status == FILE_OK; index++) {
        struct replacement replacement;
        if (begin(batch, index, &replacement, answer) && plan(batch, index, &replacement, answer) &&
            io_now_ms() > deadline) {
            errno = ETIMEDOUT;
            file_fail(answer);
        }
        replace_end(&replacement);
    }
    if (answer->status == FILE_OK) {
        write_all_or_none(batch, answer);
    }
}

static void write_diff(struct batch *batch)
{
    const size_t share = EDIT_DIFF_BYTES / batch->file_count;
    size_t index = 0;
    for (; index < batch->file_count && batch->remark.length < EDIT_DIFF_BYTES; index++) {
        const struct edited_file *const file = &batch->files[index];
        struct buffer path = {0};
        name_escape(&path, bytes_of_text(file->path), 0, TEXT_ESCAPE_CONTROLS);
        diff_append(&batch->remark, path.data, text_before(file), buffer_bytes(&file->text),
                    share > FILE_DIFF_BYTES_MIN ? share : FILE_DIFF_BYTES_MIN);
        buffer_free(&path);
    }
    if (index < batch->file_count) {
        buffer_printf(&batch->remark, "… and %zu more file(s)\n", batch->file_count - index);
    }
}

/* Returns false unless the input is exactly the request's edits. */
static bool parse(struct batch *batch, const struct buffer *input)
{
    size_t at = 0;
    for (struct edit *edit = batch->edits; edit < batch->edits + batch->count; edit++) {
        const struct edit_request *const sizes = &edit->request;
        if (input->length - at < sizeof *sizes) {
            return false;
        }
        memcpy(&edit->request, input->data + at, sizeof *sizes);
        edit->path = input->data + at + sizeof *sizes;
        at += sizeof *sizes + strlen(edit->path) + 1;
        if (at + sizes->old_length + sizes->new_length > input->length) {
            return false;
        }
        edit->old = (struct bytes){input->data + at, sizes->old_length};
        edit->new = (struct bytes){edit->old.data + edit->old.length, sizes->new_length};
        at += edit->old.length + edit->new.length;
    }
    return batch->count > 0 && at == input->length;
}

void file_edit(const struct file_call *call, int root, struct file_answer *answer,
               struct buffer *content)
{
    const size_t count = size_min(call->request->edit_count, EDITS_MAX);
    struct batch batch = {
        .call = call,
        .root = root,
        .edits = memory_zeroed((count + 1) * sizeof *batch.edits),
        .outcomes = memory_zeroed((count + 1) * sizeof *batch.outcomes),
        .count = count,
        .files = memory_zeroed((count + 1) * sizeof *batch.files),
        .request = *call->request,
    };
    strings_add_all(&batch.arguments, (const char *const *)call->arguments);
    struct buffer input = {0};
    if (file_take_input(call, &input, answer) && !parse(&batch, &input)) {
        errno = EINVAL;
        file_fail(answer);
    }
    if (answer->status == FILE_OK) {
        (count == 1 ? edit_alone : edit_together)(&batch, answer);
    }
    if (answer->status == FILE_OK) {
        write_diff(&batch);
    }
    buffer_append(content, batch.outcomes, count * sizeof *batch.outcomes);
    buffer_append(content, batch.remark.data, batch.remark.length);
    for (size_t index = 0; index < batch.file_count; index++) {
        unload(&batch.files[index]);
        free(batch.files[index].path);
    }
    strings_free(&batch.arguments);
    buffer_free(&batch.remark);
    buffer_free(&input);
    free(batch.edits);
    free(batch.outcomes);
    free(batch.files);
}

bool file_outcome_next(struct bytes *content, struct edit_outcome *outcome)
{
    if (content->length < sizeof *outcome) {
        return false;
    }
    memcpy(outcome, content->data, sizeof *outcome);
    *content = (struct bytes){content->data + sizeof *outcome, content->length - sizeof *outcome};
    return true;
}
