#include "host/layers/user_settings/private_files.h"

#include "host/layers/sandbox/sandbox.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/io.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What was last carried into a file is kept in a record, which tells the user's changes from those
 * of commands. Its name is the digit of the syntax and the file's name, with | for each slash. */
static char *record_name(const struct carried_file *file)
{
    char *const name = text_format("%d%s", file->syntax, file->name);
    for (char *slash = name; (slash = strchr(slash, '/')) != NULL;) {
        *slash = '|';
    }
    return name;
}

static int open_parent(const char *home, const char *name)
{
    int folder = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *const copy = memory_copy_text(name);
    char *rest = copy;
    for (const char *part = strsep(&rest, "/"); folder >= 0 && rest != NULL;
         part = strsep(&rest, "/")) {
        mkdirat(folder, part, 0700);
        const int inner = openat(folder, part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        io_close(&folder);
        folder = inner;
    }
    free(copy);
    return folder;
}

/* The file is written in place, because a rename would take off the mount of a rule that opens the
 * user's own file there. It is never empty on the way. */
static bool write_in_place(int folder, const char *name, const char *text)
{
    const mode_t mode = text_starts_with(text, "#!") ? 0700 : 0600;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (!S_ISREG(status.st_mode) || (status.st_mode & mode) != mode)) {
        unlinkat(folder, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
    }
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode);
    const bool written = file >= 0 && io_write_all(file, text, strlen(text)) &&
                         ftruncate(file, (off_t)strlen(text)) == 0;
    io_close(&file);
    return written;
}

/* The first release wrote the user's name and address into .gitconfig, and kept no record. */
static void recall_first_release(const char *current, struct buffer *base)
{
    static const char *const starts[] = {"[user]\n", "\tname = \"", "\temail = \""};
    for (size_t index = 0; index < COUNT_OF(starts); index++) {
        if (text_starts_with(current, starts[index]) && (index == 0 || base->length > 0)) {
            const size_t length = strcspn(current, "\n") + (strchr(current, '\n') != NULL);
            buffer_append(base, current, length);
            current += length;
        }
    }
}

/* With no text, the user no longer has the file. */
static bool update(const char *home, const char *record, const struct carried_file *file)
{
    const char *const name = path_last_name(file->name);
    const char *const fresh = file->text != NULL ? file->text : "";
    struct buffer base = {0};
    struct buffer current = {0};
    const bool has_record = io_read_file(AT_FDCWD, record, 0, BUFFER_MAX / 2, &base);
    int folder = open_parent(home, file->name);
    const bool exists =
        folder >= 0 && io_read_file(folder, name, O_NOFOLLOW, CARRIED_BYTES_MAX, &current);
    bool done = folder >= 0;
    if (done && (!exists || !has_record || !file->text || strcmp(buffer_text(&base), fresh) != 0)) {
        if (!has_record && strcmp(file->name, ".gitconfig") == 0) {
            recall_first_release(buffer_text(&current), &base);
        }
        char *const merged =
            entries_merge(buffer_text(&base), fresh, buffer_text(&current), file->syntax);
        done = file->text == NULL && merged[0] == '\0' ? unlinkat(folder, name, 0) == 0 || !exists
                                                       : write_in_place(folder, name, merged);
        done = done && (file->text != NULL ? locked_file_publish(record, bytes_of_text(fresh))
                                           : unlink(record) == 0);
        free(merged);
    }
    io_close(&folder);
    buffer_free(&current);
    buffer_free(&base);
    return done;
}

static void update_or_report(struct carried *carried, const char *home, const char *records,
                             const struct carried_file *file)
{
    char *const name = record_name(file);
    char *const record = text_format("%s/%s", records, name);
    if (!update(home, record, file) && file->text != NULL) {
        const bool in_the_way =
            errno == ENOTDIR || errno == ELOOP || errno == EISDIR || errno == EMLINK;
        strings_take(&carried->problems,
                     text_format("the user's settings could not be written to ~/%s here; %s",
                                 file->name,
                                 in_the_way        ? "remove the link or file that is in the way"
                                 : errno == EACCES ? "make its folders writable again"
                                                   : "ask the user to check the disk of Sonbal's "
                                                     "state folder"));
        carried->stamps.is_incomplete = true;
    }
    free(record);
    free(name);
}

void private_files_update(struct carried *carried)
{
    char *const home = sandbox_home(carried->root);
    char *const records = shell_state_path(carried->root, "carried.1");
    struct strings earlier = {0};
    struct strings present = {0};
    io_make_folders(home, 0700);
    io_make_folders(records, 0700);
    /* A command can have closed its home. */
    if (access(home, R_OK | W_OK | X_OK) != 0) {
        chmod(home, S_IRWXU);
    }
    locked_file_list(records, &earlier);
    for (size_t index = 0; index < carried->file_count; index++) {
        char *const path = text_format("%s/%s", home, carried->files[index].name);
        update_or_report(carried, home, records, &carried->files[index]);
        stamps_add(&carried->stamps, path, STAMP_IDENTITY);
        /* A command that ran meanwhile could have removed it before it was stamped. */
        carried->stamps.is_incomplete |= io_is_missing(path);
        strings_take(&present, record_name(&carried->files[index]));
        free(path);
    }
    for (size_t index = 0; index < earlier.count; index++) {
        char *const name = earlier.items[index];
        const int syntax = name[0] - '0';
        if (!strings_contain(&present, name) && syntax >= 0 && syntax <= SYNTAX_YAML) {
            for (char *mark = name; (mark = strchr(mark, '|')) != NULL;) {
                *mark = '/';
            }
            update_or_report(carried, home, records,
                             &(struct carried_file){name + 1, NULL, (enum syntax)syntax});
        }
    }
    strings_free(&present);
    strings_free(&earlier);
    free(records);
    free(home);
}
