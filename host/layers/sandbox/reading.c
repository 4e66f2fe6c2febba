#include "host/layers/sandbox/reading.h"

#include "host/base/config/folders.h"
#include "runtime/base/io.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What is at the file's path now. With neither text nor a fault, it is missing. */
struct contents {
    struct buffer text;
    bool has_text;
    const char *fault;
    struct policy_origin origin;
};

static const char not_plain[] = "it is a link or not a regular file, or its folder is a link";

static const char *fault_of_errno(void)
{
    return errno == ELOOP || errno == EMLINK || errno == ENOTDIR || errno == EISDIR ? not_plain
           : errno == EFBIG ? "it is larger than 1 MiB"
                            : strerror(errno);
}

static void read_at(int folder, const char *name, int flags, struct contents *contents)
{
    contents->has_text = io_read_file(folder, name, flags, DOCUMENT_BYTES_MAX, &contents->text);
    contents->fault = contents->has_text ? NULL : fault_of_errno();
}

/* Returns whether anything is at `path`, and records a failure to find that out. */
static bool look(const char *path, struct stat *status, struct contents *contents)
{
    const bool found = lstat(path, status) == 0;
    if (!found && !io_is_absent(errno)) {
        contents->fault = strerror(errno);
    }
    return found;
}

/* No link is followed: one could show a command a piece of any file, in a message, and its target
 * is not protected. */
static void read_project_file(struct reading *reading, struct contents *contents)
{
    const char *const path = reading->file->path;
    char *const folder_path = path_parent(path);
    char *const project_path = path_parent(folder_path);
    struct stat status;
    stamps_add(&reading->stamps, project_path, STAMP_IDENTITY);
    stamps_add(&reading->stamps, folder_path, STAMP_CONTENTS);
    if (look(folder_path, &status, contents)) {
        stamps_add(&reading->stamps, path, STAMP_CONTENTS);
        trusted_copy_stamp(path, &reading->stamps);
        const bool is_folder = S_ISDIR(status.st_mode);
        reading->owner = status.st_uid;
        const bool is_there = look(path, &status, contents);
        reading->owner = is_there && is_folder ? status.st_uid : reading->owner;
        int folder = open(folder_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder >= 0 && policy_origin_find(folder, &contents->origin)) {
            reading->found_folder = true;
        } else if (is_there || is_folder) {
            contents->fault = fault_of_errno();
        }
        if (is_there && reading->found_folder) {
            read_at(folder, path_last_name(path), O_NOFOLLOW, contents);
        }
        io_close(&folder);
    }
    if (stat(project_path, &status) == 0) {
        reading->project_owner = status.st_uid;
    }
    free(project_path);
    free(folder_path);
}

static struct reload_value *parse(const struct reload_file *file, const struct buffer *text,
                                  char **problem)
{
    struct document document;
    struct reload_value *const value = document_parse(&document, file->path, buffer_bytes(text))
                                           ? file->format->parse(&document)
                                           : NULL;
    *problem = document.problem != NULL ? memory_copy_text(document.problem) : NULL;
    document_free(&document);
    return value;
}

/* Puts the trusted text in place of what was found, and keeps that as unverified if it differs. */
static void substitute_trusted_text(struct reading *reading, struct contents *contents)
{
    struct unverified *const unverified = &reading->unverified;
    if (!contents->has_text ||
        !bytes_equal(buffer_bytes(&contents->text), buffer_bytes(&reading->trusted.text))) {
        char *problem = NULL;
        unverified->value =
            contents->has_text ? parse(reading->file, &contents->text, &problem) : NULL;
        unverified->warning = text_format(
            "%s: its earlier settings stay in force, because .sonbal was removed, and a command "
            "could have written what is there now; run `sonbal init` to put them back, and then "
            "edit them%s%s",
            reading->file->path, problem != NULL ? ". Also, " : "", problem != NULL ? problem : "");
        free(problem);
    }
    unverified->text = contents->text;
    contents->text = (struct buffer){0};
    buffer_append(&contents->text, buffer_text(&reading->trusted.text),
                  reading->trusted.text.length);
    contents->has_text = true;
}

static bool is_from_trusted_folder(const struct reading *reading, const struct contents *contents)
{
    return memcmp(&reading->trusted.origin, &contents->origin, sizeof contents->origin) == 0;
}

/* A record that cannot be saved is tried again at the next reading. Meanwhile this process goes by
 * its own copy, and others by the earlier record, which is safer than none. */
static void save_trusted_copy(const char *path, struct trusted_copy *trusted)
{
    const bool saved = trusted_copy_save(path, &trusted->origin, buffer_bytes(&trusted->text));
    if (!saved && !trusted->unsaved) {
        log_warning("%s/policies: cannot record %s: %s; put that right, or these settings may not "
                    "outlast both a removal of .sonbal and a restart",
                    folders()->state, path, strerror(errno));
    }
    trusted->unsaved = !saved;
}

static void update_trusted_copy(struct reading *reading, const struct contents *contents)
{
    const char *const path = reading->file->path;
    struct trusted_copy *const trusted = &reading->trusted;
    if (reading->value != NULL) {
        const bool is_new =
            !is_from_trusted_folder(reading, contents) ||
            !bytes_equal(buffer_bytes(&trusted->text), buffer_bytes(&reading->text));
        trusted->origin = contents->origin;
        buffer_free(&trusted->text);
        buffer_append(&trusted->text, reading->text.data, reading->text.length);
        if (is_new || trusted->unsaved) {
            save_trusted_copy(path, trusted);
        }
    } else if (is_from_trusted_folder(reading, contents)) {
        if (!contents->has_text && !reading->had_value) {
            /* The user deleted the file and restarted. */
            trusted->origin = (struct policy_origin){0};
            trusted_copy_forget(path);
        } else if (trusted->unsaved || !trusted_copy_is_saved(path)) {
            save_trusted_copy(path, trusted);
        }
    }
}

void reading_perform(struct reading *reading)
{
    const struct reload_file *const file = reading->file;
    struct contents contents = {0};
    struct stat status;
    reading->owner = reading->project_owner = geteuid();
    if (file->format->is_project) {
        read_project_file(reading, &contents);
    } else {
        stamps_add(&reading->stamps, file->path, STAMP_CONTENTS);
        if (look(file->path, &status, &contents)) {
            read_at(AT_FDCWD, file->path, 0, &contents);
        }
    }
    /* A stranger's file in a shared folder must not become the copy that outranks the user's. */
    const bool checked = reading->found_folder && contents.fault == NULL &&
                         reload_owner_counts(reading->owner, reading->project_owner);
    if (checked && !is_from_trusted_folder(reading, &contents)) {
        reading->problem = trusted_copy_load(file->path, &reading->trusted);
    }
    const bool overridden = checked && trusted_copy_overrides(&reading->trusted, &contents.origin);
    if (overridden) {
        substitute_trusted_text(reading, &contents);
    }
    contents.has_text &= reading->problem == NULL;
    reading->unchanged = contents.has_text && reading->has_text &&
                         bytes_equal(buffer_bytes(&contents.text), buffer_bytes(&reading->text)) &&
                         (!checked || overridden || is_from_trusted_folder(reading, &contents));
    buffer_free(&reading->text);
    reading->text = contents.text;
    reading->has_text = contents.has_text;
    const bool was_read = reading->problem == NULL;
    if (contents.fault != NULL) {
        reading->problem = text_format("%s: cannot be read: %s; make it a plain JSON file that "
                                       "this user can read",
                                       file->path, contents.fault);
    } else if (contents.has_text && !reading->unchanged) {
        reading->value = parse(file, &reading->text, &reading->problem);
    }
    if (checked && was_read && !overridden) {
        update_trusted_copy(reading, &contents);
    }
    /* The cause of a failure may pass without any change to the files. */
    if (reading->problem != NULL || reading->trusted.unsaved) {
        stamps_free(&reading->stamps);
    }
}
