#include "host/layers/user_settings/maven.h"

#include "host/base/config/folders.h"
#include "host/base/text/pattern.h"
#include "host/layers/user_settings/logins.h"
#include "host/layers/user_settings/shell.h"
#include "runtime/base/locked_file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

#define SETTINGS ".m2/settings.xml"

/* Any other element is left out, with all that it holds. */
static const char kept_elements[] =
    " settings offline mirrors mirror mirrorOf mirrorOfLayouts blocked id name url layout profiles "
    "profile activation activeByDefault jdk os family arch version file exists missing property "
    "value repositories repository pluginRepositories pluginRepository releases snapshots enabled "
    "updatePolicy checksumPolicy activeProfiles activeProfile pluginGroups pluginGroup ";

static const char *after(const char *text, const char *end)
{
    const char *const found = strstr(text, end);
    return found != NULL ? found + strlen(end) : text + strlen(text);
}

/* Appends the kept elements, without attributes or comments, and adds the id of each server. */
static void filter_xml(const char *text, struct buffer *kept, struct strings *servers)
{
    size_t dropped_depth = 0;
    bool in_server = false;
    while (*text != '\0') {
        const char *end = text + strcspn(text, "<");
        if (text_starts_with(text, "<!--") || text_starts_with(text, "<?")) {
            end = after(text, text[1] == '?' ? "?>" : "-->");
        } else if (text[0] != '<' || text[1] == '!') {
            end = text[0] == '<' ? after(text, text[2] == '[' ? "]]>" : ">") : end;
            buffer_append(kept, text, dropped_depth == 0 ? (size_t)(end - text) : 0);
        } else {
            const bool closes = text[1] == '/';
            const struct bytes name = {text + 1 + closes, strcspn(text + 1 + closes, " \t\r\n/>")};
            end = after(text + entries_span(text, ">"), ">");
            const bool is_empty = end - text > 2 && end[-2] == '/';
            if (dropped_depth == 0 && pattern_lists_word(kept_elements, name)) {
                buffer_printf(kept, "<%s%.*s%s>", closes ? "/" : "", (int)name.length, name.data,
                              is_empty ? "/" : "");
            } else if (closes) {
                dropped_depth -= dropped_depth > 0;
            } else {
                dropped_depth += !is_empty;
            }
            in_server = bytes_equal(name, bytes_of_text("server")) ? !closes : in_server;
            if (in_server && !closes && bytes_equal(name, bytes_of_text("id"))) {
                const char *const id = end + strspn(end, " \t\r\n");
                strings_take(servers, text_format("%.*s", (int)strcspn(id, "< \t\r\n"), id));
            }
        }
        text = end;
    }
}

void maven_carry(struct carried *carried)
{
    char *const source = text_format("%s/" SETTINGS, folders()->home);
    char *const text = carried_read(carried, source);
    if (text != NULL) {
        struct buffer kept = {0};
        struct strings logins = {0};
        filter_xml(text + strcspn(text, "<"), &kept, &logins);
        carried_add_file(carried, SETTINGS, logins_remove_from_urls(buffer_text(&kept), &logins),
                         SYNTAX_OPAQUE);
        for (size_t index = 0; index < logins.count; index++) {
            carried_add_login(carried, logins.items[index], source, "mvn|mvnw");
        }
        strings_free(&logins);
        buffer_free(&kept);
    }
    free(text);
    free(source);
}

static void stand_in_for_script(struct carried *carried, const char *folder, const char *name)
{
    char *const source = text_format("%s/%s", folder, name);
    char *const text =
        path_beneath_any(&carried->readable, source) ? NULL : carried_read(carried, source);
    if (text != NULL && strstr(text, "epositories") != NULL) {
        char *const target = text_format(".gradle/%s", name);
        /* A path could end the string, or start an expression in it. */
        const bool can_name = source[strcspn(source, "\"$\\\n")] == '\0';
        carried_add_file(
            carried, target,
            text_format("throw %sGradleException(\"sonbal: a script of the user's chooses Gradle's "
                        "repositories, and may hold a login. If it has none, ask the user to run: "
                        "sonbal allow --read '%s'\")\n",
                        strstr(name, ".kts") != NULL ? "" : "new ", can_name ? source : "SCRIPT"),
            SYNTAX_OPAQUE);
        free(target);
    }
    free(text);
    free(source);
}

void gradle_carry(struct carried *carried)
{
    char *const folder = shell_folder(&carried->variables, "GRADLE_USER_HOME", ".gradle");
    char *const scripts = text_format("%s/init.d", folder);
    struct strings names = {0};
    stand_in_for_script(carried, folder, "init.gradle");
    stand_in_for_script(carried, folder, "init.gradle.kts");
    if (carried_look(carried, scripts)) {
        locked_file_list(scripts, &names);
    }
    for (size_t index = 0; index < names.count; index++) {
        char *const name = text_format("init.d/%s", names.items[index]);
        stand_in_for_script(carried, folder, name);
        free(name);
    }
    strings_free(&names);
    free(scripts);
    free(folder);
}
