#include "host/layers/sandbox/trusted_copy.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/json/value.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/log.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/files/inode.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const policy_names[] = {"sandbox.json", "rules.json"};

/* The birth time stands in for a missing generation only where a false difference is safe, because
 * overlayfs changes it when it first copies a folder up. */
static bool identify(int folder, bool use_birth, char id[FOLDER_ID_BYTES])
{
    struct stat status;
    uint64_t generation = inode_generation(folder);
    return fstat(folder, &status) == 0 &&
           (generation != 0 || !use_birth || inode_birth(folder, &generation)) &&
           snprintf(id, FOLDER_ID_BYTES, "%" PRIx64 "-%ju", generation, (uintmax_t)status.st_ino) >
               0;
}

bool policy_origin_find(int folder, struct policy_origin *origin)
{
    *origin = (struct policy_origin){.project = "0-0"};
    int project = openat(folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool found =
        (project >= 0 ? identify(project, false, origin->project) : errno == EACCES) &&
        identify(folder, true, origin->folder);
    io_close(&project);
    return found;
}

/* An unknown generation, which is 0, fits any other. */
static bool may_be_same_project(const char *first, const char *second)
{
    const bool known = !text_starts_with(first, "0-") && !text_starts_with(second, "0-");
    return known ? strcmp(first, second) == 0
                 : strcmp(first + strcspn(first, "-"), second + strcspn(second, "-")) == 0;
}

static bool parse_record(struct bytes contents, struct trusted_copy *copy)
{
    json_t *const record = json_loadb(contents.data, contents.length, 0, NULL);
    int version = 0;
    const char *project = NULL;
    const char *folder = NULL;
    struct bytes text = {0};
    const bool valid =
        json_unpack(record, "{s:i,s:s,s:s,s:s%}", "version", &version, "project", &project,
                    "folder", &folder, "text", &text.data, &text.length) == 0 &&
        version == TRUSTED_COPY_VERSION;
    if (valid) {
        copy->origin = (struct policy_origin){0};
        snprintf(copy->origin.project, FOLDER_ID_BYTES, "%s", project);
        snprintf(copy->origin.folder, FOLDER_ID_BYTES, "%s", folder);
        buffer_free(&copy->text);
        buffer_append(&copy->text, text.data, text.length);
    }
    json_decref(record);
    return valid;
}

char *trusted_copy_load(const char *path, struct trusted_copy *copy)
{
    char *const record = folders_state_entry("policies", path);
    struct buffer contents = {0};
    char *problem = NULL;
    if (!locked_file_read(record, &contents)) {
        problem = text_format("%s: cannot read this record of %s: %s; try again, or remove it",
                              record, path, strerror(errno));
    } else if (contents.length > 0 && !parse_record(buffer_bytes(&contents), copy)) {
        problem = text_format("%s: this record of %s is damaged, or from a later release; check "
                              "that file, and remove the record",
                              record, path);
    }
    buffer_free(&contents);
    free(record);
    return problem;
}

void trusted_copy_stamp(const char *path, struct stamps *stamps)
{
    char *const record = folders_state_entry("policies", path);
    stamps_add(stamps, record, STAMP_CONTENTS);
    free(record);
}

bool trusted_copy_is_saved(const char *path)
{
    char *const record = folders_state_entry("policies", path);
    const bool saved = access(record, F_OK) == 0;
    free(record);
    return saved;
}

bool trusted_copy_save(const char *path, const struct policy_origin *origin, struct bytes text)
{
    char *const contents = value_dump(
        json_pack("{s:i,s:s,s:s,s:s%}", "version", TRUSTED_COPY_VERSION, "project", origin->project,
                  "folder", origin->folder, "text", text.data, text.length));
    char *const record = folders_state_entry("policies", path);
    char *const folder = path_parent(record);
    const bool saved =
        io_make_folders(folder, 0700) && locked_file_replace(record, bytes_of_text(contents), 0600);
    free(record);
    free(folder);
    free(contents);
    return saved;
}

void trusted_copy_forget(const char *path)
{
    char *const record = folders_state_entry("policies", path);
    unlink(record);
    free(record);
}

bool trusted_copy_overrides(const struct trusted_copy *copy, const struct policy_origin *origin)
{
    /* Another project at the same path starts afresh. No command can replace its own root. */
    return may_be_same_project(copy->origin.project, origin->project) &&
           strcmp(copy->origin.folder, origin->folder) != 0;
}

static bool put_back(int folder, const char *path, struct bytes text)
{
    const char *const name = path_last_name(path);
    struct buffer found = {0};
    const bool same = io_read_file(folder, name, O_NOFOLLOW, DOCUMENT_BYTES_MAX, &found) &&
                      bytes_equal(buffer_bytes(&found), text);
    buffer_free(&found);
    if (same) {
        return true;
    }
    char *const kept = text_format("%s.found", name);
    const bool moved = renameat(folder, name, folder, kept) == 0;
    const bool restored = (moved || errno == ENOENT) && locked_file_replace(path, text, 0644);
    if (restored && moved) {
        log_warning("%s: its earlier contents were put back, because .sonbal was made anew and a "
                    "command could have written the file; what was there is now %s, so move that "
                    "over it if you wrote it",
                    path, kept);
    }
    free(kept);
    return restored;
}

static bool restore(int folder, const char *path)
{
    struct trusted_copy copy = {0};
    struct policy_origin origin;
    char *const problem = trusted_copy_load(path, &copy);
    const bool restored = problem == NULL && policy_origin_find(folder, &origin) &&
                          (!trusted_copy_overrides(&copy, &origin) ||
                           (put_back(folder, path, buffer_bytes(&copy.text)) &&
                            trusted_copy_save(path, &origin, buffer_bytes(&copy.text))));
    if (problem != NULL) {
        log_error("%s", problem);
    } else if (!restored) {
        log_error("%s: cannot check it against its earlier contents: %s; try again, or remove "
                  ".sonbal to start afresh",
                  path, strerror(errno));
    }
    free(problem);
    buffer_free(&copy.text);
    return restored;
}

bool trusted_copies_restore(const char *root)
{
    char *const path = text_format("%s/.sonbal", root);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT) {
        trusted_copies_forget(root);
    }
    bool restored = true;
    for (size_t index = 0; restored && folder >= 0 && index < COUNT_OF(policy_names); index++) {
        char *const file = text_format("%s/%s", path, policy_names[index]);
        restored = restore(folder, file);
        free(file);
    }
    io_close(&folder);
    free(path);
    return restored;
}

void trusted_copies_forget(const char *root)
{
    for (size_t index = 0; index < COUNT_OF(policy_names); index++) {
        char *const file = text_format("%s/.sonbal/%s", root, policy_names[index]);
        trusted_copy_forget(file);
        free(file);
    }
}
