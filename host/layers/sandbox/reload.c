#include "host/layers/sandbox/reload.h"

#include "host/layers/sandbox/reading.h"
#include "runtime/base/log.h"
#include "runtime/base/offload.h"
#include "runtime/base/path.h"
#include "runtime/system/system.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_MS = 5000, REMEMBERED_MAX = 256 };

struct batch {
    struct offload offload;
    struct reload_reader *reader;
    uint64_t turn;
    size_t count;
    struct reading readings[];
};

static LIST_HEAD(, reload_file) files = LIST_HEAD_INITIALIZER(files);
static uint64_t turns;

struct reload_file *reload_open(const char *path, const struct reload_format *format)
{
    struct reload_file *file = LIST_FIRST(&files);
    while (file != NULL && strcmp(file->path, path) != 0) {
        file = LIST_NEXT(file, link);
    }
    if (file == NULL || file->format != format) {
        file = memory_zeroed(sizeof *file);
        file->path = memory_copy_text(path);
        file->format = format;
        file->owner = file->project_owner = geteuid();
        LIST_INSERT_HEAD(&files, file, link);
    }
    file->users++;
    return file;
}

static void release_value(struct reload_value *value)
{
    if (value != NULL) {
        value->release(value);
    }
}

static void release_unverified(struct unverified *unverified)
{
    buffer_free(&unverified->text);
    release_value(unverified->value);
    free(unverified->warning);
    *unverified = (struct unverified){0};
}

bool reload_owner_counts(uid_t owner, uid_t project_owner)
{
    return owner == 0 || owner == geteuid() || owner == project_owner;
}

void reload_close(struct reload_file *file)
{
    if (--file->users > 0) {
        return;
    }
    /* Keep a policy file's last valid contents, so that deleting the file cannot lift them. */
    size_t remembered = 0;
    for (const struct reload_file *other = LIST_FIRST(&files); file->value != NULL && other != NULL;
         other = LIST_NEXT(other, link)) {
        remembered += other->users == 0;
    }
    if (file->value == NULL || remembered > REMEMBERED_MAX) {
        LIST_REMOVE(file, link);
        release_value(file->value);
        release_unverified(&file->unverified);
        buffer_free(&file->trusted.text);
        buffer_free(&file->text);
        stamps_free(&file->stamps);
        free(file->problem);
        free(file->path);
        free(file);
    }
}

static struct reading begin(struct reload_file *file)
{
    struct reading reading = {.file = file, .version = file->version, .has_text = file->has_text};
    if (file->has_text) {
        buffer_append(&reading.text, buffer_text(&file->text), file->text.length);
    }
    reading.had_value = file->value != NULL;
    reading.trusted.origin = file->trusted.origin;
    reading.trusted.unsaved = file->trusted.unsaved;
    buffer_append(&reading.trusted.text, buffer_text(&file->trusted.text),
                  file->trusted.text.length);
    file->users++;
    return reading;
}

static bool texts_match(const char *first, const char *second)
{
    return strcmp(first != NULL ? first : "", second != NULL ? second : "") == 0;
}

static void apply_provenance(struct reading *reading)
{
    struct reload_file *const file = reading->file;
    file->version += file->owner != reading->owner || file->project_owner != reading->project_owner;
    file->owner = reading->owner;
    file->project_owner = reading->project_owner;
    buffer_free(&file->trusted.text);
    file->trusted = reading->trusted;
    reading->trusted = (struct trusted_copy){0};
    if (reading->found_folder &&
        !(texts_match(file->unverified.text.data, reading->unverified.text.data) &&
          texts_match(file->unverified.warning, reading->unverified.warning))) {
        release_unverified(&file->unverified);
        file->unverified = reading->unverified;
        reading->unverified = (struct unverified){0};
        file->version++;
    }
}

/* Returns whether there is a new problem. */
static bool apply(struct reading *reading, uint64_t turn)
{
    struct reload_file *const file = reading->file;
    if (turn < file->turn) {
        return false;
    }
    file->turn = turn;
    stamps_free(&file->stamps);
    file->stamps = reading->stamps;
    reading->stamps = (struct stamps){0};
    apply_provenance(reading);
    if (reading->unchanged) {
        return false;
    }
    if (reading->value == NULL && reading->problem == NULL && file->value != NULL) {
        /* A restart drops nothing once the folder has been made anew, as the next command does. */
        reading->problem =
            text_format("%s: it was deleted; %s", file->path,
                        file->format->is_project && !reading->found_folder
                            ? "restore its folder, or run `sonbal init`"
                            : "write it again, or restart Sonbal to drop its settings");
    }
    const bool same_problem = texts_match(reading->problem, file->problem);
    file->version += reading->value != NULL || !same_problem;
    if (reading->value != NULL) {
        release_value(file->value);
        file->value = reading->value;
        file->value_owner = reading->owner;
    }
    free(file->problem);
    buffer_free(&file->text);
    file->problem = reading->problem;
    file->text = reading->text;
    file->has_text = reading->has_text;
    *reading = (struct reading){.file = file, .unverified = reading->unverified};
    return file->problem != NULL && !same_problem;
}

static void end(struct reading *reading)
{
    release_value(reading->value);
    free(reading->problem);
    buffer_free(&reading->text);
    buffer_free(&reading->trusted.text);
    stamps_free(&reading->stamps);
    release_unverified(&reading->unverified);
    reload_close(reading->file);
}

void reload_read_now(struct reload_file *file)
{
    struct reading reading = begin(file);
    reading_perform(&reading);
    apply(&reading, ++turns);
    end(&reading);
}

static void run_batch(struct offload *offload)
{
    struct batch *const batch = CONTAINER_OF(offload, struct batch, offload);
    for (size_t index = 0; index < batch->count; index++) {
        reading_perform(&batch->readings[index]);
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

static bool start_batch(struct reload_file *const *list, size_t count, struct reload_reader *reader,
                        uint64_t turn);

static void repeat(const struct batch *batch)
{
    struct reload_file **const list = memory_allocate(batch->count * sizeof(struct reload_file *));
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
        const struct reload_file *const file = batch->readings[index].file;
        if (apply(&batch->readings[index], batch->turn) &&
            reload_owner_counts(file->owner, file->project_owner)) {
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

static bool start_batch(struct reload_file *const *list, size_t count, struct reload_reader *reader,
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

/* A trusted copy can stand in for a missing file, but only while its .sonbal folder exists. */
static bool is_still_missing(const struct reload_file *file)
{
    if (file->value != NULL || file->problem != NULL) {
        return false;
    }
    char *const folder = path_parent(file->path);
    const char *const path = file->format->is_project && file->turn == 0 ? folder : file->path;
    struct path_status status;
    const bool missing = system_cached_status(path, false, &status) && status.mode == 0;
    free(folder);
    return missing;
}

static bool is_unchanged(const struct reload_file *file)
{
    return stamps_are_current(&file->stamps);
}

static bool holds_for_all(struct reload_file *const *list, size_t count,
                          bool (*test)(const struct reload_file *file))
{
    size_t index = 0;
    while (index < count && test(list[index])) {
        index++;
    }
    return index == count;
}

/* Where there is no policy at all, not even the first command has to wait for a thread. */
bool reload_read(struct reload_file *const *list, size_t count, struct reload_reader *reader)
{
    if (holds_for_all(list, count, is_still_missing) || holds_for_all(list, count, is_unchanged)) {
        reader->on_read(reader, true);
        return true;
    }
    return start_batch(list, count, reader, ++turns);
}
