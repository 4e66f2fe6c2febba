#include "runtime/sandbox/name_files.h"

#include "runtime/base/io.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/scratch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { FILE_BYTES_MAX = 16 * 1024 * 1024 };

static const char blanks[] = " \t\r";

static const struct {
    const char *place;
    const char *source;
} files[NAME_FILE_COUNT] = {
    [NAME_FILE_RESOLVER] = {"/etc/resolv.conf", SCRATCH "/resolv.conf"},
    [NAME_FILE_HOSTS] = {"/etc/hosts", SCRATCH "/hosts"},
    [NAME_FILE_SWITCH] = {"/etc/nsswitch.conf", SCRATCH "/nsswitch.conf"},
};

const char *name_file_place(enum name_file file)
{
    return files[file].place;
}

static bool is_or_extends(const char *name, const char *first_label)
{
    const size_t length = strlen(first_label);
    return strncmp(name, first_label, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

/* Keeps the names of the machine itself. Its addresses on other networks do not exist inside. */
static void copy_own_names(char *line, const char *machine, struct buffer *text)
{
    char *rest = NULL;
    line[strcspn(line, "#")] = '\0';
    const char *const address = strtok_r(line, blanks, &rest);
    if (address == NULL) {
        return;
    }
    const bool is_loopback = text_starts_with(address, "127.") || strcmp(address, "::1") == 0;
    struct buffer names = {0};
    for (const char *name = NULL; (name = strtok_r(NULL, blanks, &rest)) != NULL;) {
        if (is_or_extends(name, machine) || strcmp(name, "localhost") == 0 ||
            strcmp(name, "localhost.localdomain") == 0 ||
            (is_loopback && text_starts_with(name, "ip6-"))) {
            buffer_printf(&names, " %s", name);
        }
    }
    if (names.length > 0) {
        buffer_printf(text, "%s%s\n", is_loopback ? address : "127.0.1.1", names.data);
    }
    buffer_free(&names);
}

static void compose(enum name_file file, struct buffer *text)
{
    if (file == NAME_FILE_RESOLVER) {
        /* Without "search", a resolver would add the domain of the machine's name. */
        buffer_append_text(text, "nameserver 127.0.0.1\nsearch .\n");
        return;
    }
    struct utsname machine = {0};
    struct buffer original = {0};
    uname(&machine);
    io_read_file(AT_FDCWD, files[file].place, 0, FILE_BYTES_MAX, &original);
    for (char *rest = original.data; rest != NULL;) {
        char *const line = strsep(&rest, "\n");
        if (file == NAME_FILE_HOSTS) {
            copy_own_names(line, machine.nodename, text);
        } else if (!text_starts_with(line + strspn(line, blanks), "hosts")) {
            buffer_printf(text, "%s\n", line);
        }
    }
    buffer_free(&original);
    if (file == NAME_FILE_SWITCH) {
        buffer_append_text(text, "hosts: files dns\n");
    } else if (!bytes_contain(buffer_bytes(text), bytes_of_text(machine.nodename))) {
        buffer_printf(text, "127.0.1.1 %s\n", machine.nodename);
    }
}

const char *name_file_source(enum name_file file)
{
    if (access(files[file].source, F_OK) != 0) {
        struct buffer text = {0};
        compose(file, &text);
        scratch_write(files[file].source, buffer_bytes(&text));
        buffer_free(&text);
    }
    return files[file].source;
}
