#include "host/sandbox/live.h"

#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"
#include "runtime/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { READ_MS = 5000, REMEMBERED_MAX = 256 };

/* One reading of one file. A worker thread uses the file's path and format, which never change. */
struct reading {
    struct live_file *file;
    uint64_t version;   /* The file's, when this began. */
    struct buffer text; /* Starts as a copy of the file's. */
    bool has_text;
    bool unchanged;
    struct live_value *value;
    char *problem;
};

struct batch {
    struct offload offload;
    struct live_reader *reader;
    uint64_t turn;
    size_t count;
    struct reading readings[];
};

static LIST_HEAD(, live_file) files = LIST_HEAD_INITIALIZER(files);
static uint64_t turns;

struct live_file *live_open(const char *path, const struct live_format *format)
{
    struct live_file *file = LIST_FIRST(&files);
    while (file != NULL && strcmp(file->path, path) != 0) {
        file = LIST_NEXT(file, link);
    }
    if (file == NULL || file->format != format) {
        file = memory_zeroed(sizeof *file);
        file->path = memory_copy_text(path);
        file->format = format;
        LIST_INSERT_HEAD(&files, file, link);
    }
    file->users++;
    return file;
}

static void release_value(struct live_value *value)
{
    if (value != NULL) {
        value->release(value);
    }
}

void live_close(struct live_file *file)
{
    if (--file->users > 0) {
        return;
    }
    /* One that was good is remembered, so that deleting it never sheds it. */
    size_t remembered = 0;
    for (const struct live_file *other = LIST_FIRST(&files); file->value != NULL && other != NULL;
         other = LIST_NEXT(other, link)) {
        remembered += other->users == 0;
    }
    if (file->value == NULL || remembered > REMEMBERED_MAX) {
        LIST_REMOVE(file, link);
        release_value(file->value);
        buffer_free(&file->text);
        free(file->problem);
        free(file->path);
        free(file);
    }
}

/* A link could show a command a piece of any file, in a message, and its target is not protected.
 */
static int open_file(const struct live_file *file)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    if (!file->format->is_project) {
        return open(file->path, flags);
    }
    const char *const slash = strrchr(file->path, '/');
    char *const parent = text_format("%.*s", (int)(slash - file->path), file->path);
    int folder = open(parent, flags | O_DIRECTORY | O_NOFOLLOW);
    const int descriptor = folder >= 0 ? openat(folder, slash + 1, flags | O_NOFOLLOW) : -1;
    io_close(&folder);
    free(parent);
    return descriptor;
}

/* Returns why the file, which is there, cannot be read; or NULL. */
static const char *read_text(const struct live_file *file, struct buffer *text)
{
    int descriptor = open_file(file);
    struct stat status;
    const bool opened = descriptor >= 0 && fstat(descriptor, &status) == 0;
    const bool regular = opened && S_ISREG(status.st_mode);
    const bool whole = regular && io_read_all(descriptor, DOCUMENT_BYTES_MAX, text);
    io_close(&descriptor);
    if (whole) {
        return NULL;
    }
    if (opened ? !regular : errno == ELOOP || errno == EMLINK || errno == ENOTDIR) {
        return "it is a link or not a regular file, or its folder is a link";
    }
    return errno == EFBIG ? "it is larger than 1 MiB" : strerror(errno);
}

static void perform(struct reading *reading)
{
    const struct live_file *const file = reading->file;
    struct buffer text = {0};
    struct stat status;
    const bool is_there = lstat(file->path, &status) == 0;
    const bool missing = !is_there && (errno == ENOENT || errno == ENOTDIR);
    const char *const fault = is_there ? read_text(file, &text) : missing ? NULL : strerror(errno);
    const bool has_text = !missing && fault == NULL;
    reading->unchanged = has_text && reading->has_text && text.length == reading->text.length &&
                         memcmp(buffer_text(&text), buffer_text(&reading->text), text.length) == 0;
    buffer_free(&reading->text);
    reading->text = text;
    reading->has_text = has_text;
    if (fault != NULL) {
        reading->problem = text_format("%s: cannot be read: %s; make it a plain JSON file that "
                                       "this user can read",
                                       file->path, fault);
    } else if (has_text && !reading->unchanged) {
        struct document document;
        if (document_parse(&document, file->path, buffer_bytes(&text))) {
            reading->value = file->format->parse(&document);
        }
        reading->problem = document.problem != NULL ? memory_copy_text(document.problem) : NULL;
        document_free(&document);
    }
}

static struct reading begin(struct live_file *file)
{
    struct reading reading = {.file = file, .version = file->version, .has_text = file->has_text};
    if (file->has_text) {
        buffer_append(&reading.text, buffer_text(&file->text), file->text.length);
    }
    file->users++;
    return reading;
}

/* Returns whether there is a new problem. */
static bool apply(struct reading *reading, uint64_t turn)
{
    struct live_file *const file = reading->file;
    if (turn < file->turn) {
        return false;
    }
    file->turn = turn;
    if (reading->unchanged) {
        return false;
    }
    if (reading->value == NULL && reading->problem == NULL && file->value != NULL) {
        reading->problem = text_format(
            "%s: it was deleted; write it again, or restart Sonbal to drop its settings",
            file->path);
    }
    const bool same_problem = strcmp(reading->problem != NULL ? reading->problem : "",
                                     file->problem != NULL ? file->problem : "") == 0;
    file->version += reading->value != NULL || !same_problem;
    if (reading->value != NULL) {
        release_value(file->value);
        file->value = reading->value;
    }
    free(file->problem);
    buffer_free(&file->text);
    file->problem = reading->problem;
    file->text = reading->text;
    file->has_text = reading->has_text;
    *reading = (struct reading){.file = file};
    return file->problem != NULL && !same_problem;
}

static void end(struct reading *reading)
{
    release_value(reading->value);
    free(reading->problem);
    buffer_free(&reading->text);
    live_close(reading->file);
}

void live_read_now(struct live_file *file)
{
    struct reading reading = begin(file);
    perform(&reading);
    apply(&reading, ++turns);
    end(&reading);
}

static void run_batch(struct offload *offload)
{
    struct batch *const batch = CONTAINER_OF(offload, struct batch, offload);
    for (size_t index = 0; index < batch->count; index++) {
        perform(&batch->readings[index]);
    }
}

/* Whether a file was found as it had been, and so not parsed, while an earlier turn has put other
 * contents in force. Only so many earlier turns are under way. */
static bool is_outdated(const struct batch *batch)
{
    for (size_t index = 0; index < batch->count; index++) {
        const struct reading *const reading = &batch->readings[index];
        if (reading->unchanged && reading->file->turn < batch->turn &&
            reading->file->version != reading->version) {
            return true;
        }
    }
    return false;
}

static bool start_batch(struct live_file *const *list, size_t count, struct live_reader *reader,
                        uint64_t turn);

static void repeat(const struct batch *batch)
{
    struct live_file **const list = memory_allocate(batch->count * sizeof(struct live_file *));
    for (size_t index = 0; index < batch->count; index++) {
        list[index] = batch->readings[index].file;
    }
    if (!start_batch(list, batch->count, batch->reader, batch->turn)) {
        batch->reader->on_read(batch->reader, false);
    }
    free(list);
}

static void on_batch_done(struct offload *offload, bool timed_out)
{
    struct batch *const batch = CONTAINER_OF(offload, struct batch, offload);
    if (!timed_out && is_outdated(batch)) {
        repeat(batch);
        return;
    }
    for (size_t index = 0; !timed_out && index < batch->count; index++) {
        const struct live_file *const file = batch->readings[index].file;
        if (apply(&batch->readings[index], batch->turn)) {
            log_warning("%s. Until then, %s", file->problem,
                        file->value != NULL ? "its earlier settings stay in force"
                                            : "commands are refused");
        }
    }
    batch->reader->on_read(batch->reader, !timed_out);
}

static void release_batch(struct offload *offload)
{
    struct batch *const batch = CONTAINER_OF(offload, struct batch, offload);
    for (size_t index = 0; index < batch->count; index++) {
        end(&batch->readings[index]);
    }
    free(batch);
}

static bool start_batch(struct live_file *const *list, size_t count, struct live_reader *reader,
                        uint64_t turn)
{
    struct batch *const batch = memory_zeroed(sizeof *batch + count * sizeof *batch->readings);
    batch->offload =
        (struct offload){.run = run_batch, .done = on_batch_done, .release = release_batch};
    batch->reader = reader;
    batch->turn = turn;
    batch->count = count;
    for (size_t index = 0; index < count; index++) {
        batch->readings[index] = begin(list[index]);
    }
    const bool started = offload_start(&batch->offload, READ_MS);
    if (!started) {
        release_batch(&batch->offload);
    }
    return started;
}

/* Where there is no policy, a command should not have to wait for a thread. */
static bool still_missing(struct live_file *const *list, size_t count)
{
    bool missing = true;
    for (size_t index = 0; missing && index < count; index++) {
        missing = list[index]->value == NULL && list[index]->problem == NULL &&
                  system_known_missing(list[index]->path);
    }
    return missing;
}

bool live_read(struct live_file *const *list, size_t count, struct live_reader *reader)
{
    if (still_missing(list, count)) {
        reader->on_read(reader, true);
        return true;
    }
    return start_batch(list, count, reader, ++turns);
}
