/* The user's settings for package managers. The input is a byte that picks a file, and then its
 * text. A login that is put before that text never reaches commands, and a byte order mark and CRLF
 * change nothing. The text is also read as a command's version of the file, and as a project's. */
#include "tests/fuzz/fuzz.h"

#include "host/layers/user_settings/registries.h"
#include "runtime/base/io.h"
#include "runtime/base/path.h"
#include "runtime/files/secret_lines.h"
#include "tests/unit/core_rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It differs from run to run, so that libFuzzer cannot put it in a corpus. */
static char secret[32];

/* The secret goes between the two texts. */
static const struct file {
    const char *name;
    enum syntax syntax;
    const char *before, *after;
} files[] = {
    {".npmrc", SYNTAX_LINES, "//r.test/:_authToken=", "\n"},
    {".pip/pip.conf", SYNTAX_INI, "[global]\nindex-url = https://me:", "@r.test/\n"},
    {".cargo/config.toml", SYNTAX_TOML, "[registries]\nown = {token = \"", "\"}\n"},
    {".yarnrc.yml", SYNTAX_YAML, "npmScopes:\n  own:\n    npmAuthToken: ", "\n"},
    {".m2/settings.xml", SYNTAX_OPAQUE, "<settings><servers><server><password>", "</password>"},
};

/* What commands get of the file. The caller frees it. */
static char *carry(const struct file *file, const char *text)
{
    char *const path = text_format("%s/%s", core_rig.folder, file->name);
    char *const folder = path_parent(path);
    struct carried carried = carried_prepare("/project", &(struct policy){0});
    struct buffer kept = {0};
    REQUIRE(io_make_folders(folder, 0700));
    fuzz_save(path, bytes_of_text(text));
    registries_carry(&carried);
    for (size_t index = 0; index < carried.file_count; index++) {
        const struct carried_file *const each = &carried.files[index];
        buffer_append_text(&kept, strcmp(each->name, file->name) == 0 ? each->text : "");
    }
    REQUIRE(unlink(path) == 0);
    carried_free(&carried);
    free(folder);
    free(path);
    return buffer_finish(&kept);
}

static void try_project_file(const char *text)
{
    char *const whole = text_format("%s\n_authToken=%s\n%s", text, secret, text);
    struct buffer kept = {0};
    REQUIRE(secret_lines_remove(bytes_of_text(whole), &kept));
    REQUIRE(strstr(buffer_text(&kept), secret) == NULL && !secret_is_public(bytes_of_text(whole)));
    buffer_free(&kept);
    free(whole);
}

void fuzz_prepare(void)
{
    core_rig_open();
    snprintf(secret, sizeof secret, "s%sx", strrchr(core_rig.folder, '-') + 1);
}

void fuzz_one(struct bytes input)
{
    const struct file *const file = &files[fuzz_byte(&input) % COUNT_OF(files)];
    char *const given = fuzz_string(input);
    char *const text = text_format("%s%s%s%s", file->before, secret, file->after, given);
    char *const kept = carry(file, text);
    char *const saved = fuzz_as_windows_saves(text);
    char *const kept_of_saved = carry(file, saved);
    /* Where commands have changed nothing, the user's settings are all that there is. */
    char *const unchanged = entries_merge(given, "", given, file->syntax);
    char *const merged = entries_merge("", kept, given, file->syntax);
    if (strstr(given, secret) == NULL) {
        REQUIRE(strstr(kept, secret) == NULL && strstr(kept_of_saved, secret) == NULL);
        try_project_file(given);
    }
    REQUIRE(file->syntax == SYNTAX_OPAQUE || strcmp(kept, kept_of_saved) == 0);
    REQUIRE(unchanged[0] == '\0');
    char *const texts[] = {given, text, kept, saved, kept_of_saved, unchanged, merged};
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        free(texts[index]);
    }
}
