#include "host/layers/sandbox/key_files.h"

#include "host/base/config/document.h"
#include "host/base/config/folders.h"
#include "host/base/config/secret_paths.h"
#include "host/layers/sandbox/sandbox.h"
#include "runtime/system/system.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char *const key_settings[] = {"token_file", "key_file", "tls_key", "client_key"};

static void hide_setting(const char *file, const json_t *value)
{
    const char *const name = json_string_value(value);
    if (name != NULL && name[0] != '\0') {
        char *const path = folders_resolve_setting(file, name);
        secret_paths_add(path);
        free(path);
    }
}

static void hide_named(const char *file, const json_t *settings)
{
    for (size_t index = 0; index < COUNT_OF(key_settings); index++) {
        hide_setting(file, json_object_get(settings, key_settings[index]));
    }
}

/* A typing error elsewhere in a file must not expose the key that it names. */
static void hide_named_in_text(const char *file, const char *text)
{
    for (size_t index = 0; index < COUNT_OF(key_settings); index++) {
        for (const char *at = text; (at = strstr(at, key_settings[index])) != NULL;) {
            at += strlen(key_settings[index]);
            at += at[0] == '"';
            at += strspn(at, ": \t\r\n");
            json_t *const value =
                at[0] == '"' ? json_loads(at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL)
                             : NULL;
            hide_setting(file, value);
            json_decref(value);
        }
    }
}

/* Another server may run a connector that this one does not. */
static void hide_configured_keys(const char *config)
{
    DIR *const folder = opendir(config);
    if (folder == NULL) {
        return;
    }
    for (const struct dirent *entry = NULL; (entry = readdir(folder)) != NULL;) {
        const char *const name = entry->d_name;
        if (fnmatch("*.json", name, 0) == 0 && strcmp(name, "sandbox.json") != 0) {
            char *const path = text_format("%s/%s", config, name);
            struct document document;
            if (document_load(&document, path)) {
                hide_named(path, document.root);
            } else {
                hide_named_in_text(path, buffer_text(&document.text));
            }
            document_free(&document);
            free(path);
        }
    }
    closedir(folder);
}

void key_files_find(void)
{
    for (size_t index = 0; index < folders()->all_config.count; index++) {
        hide_configured_keys(folders()->all_config.items[index]);
    }
    secret_paths_add(system_credential_dir);
}

/* What a connector's own file names is hidden already, from that file's folder. This adds what
 * flags name, and those paths are absolute. */
void sandbox_hide_named(const json_t *settings)
{
    char *const file = text_format("%s/", folders()->config);
    hide_named(file, settings);
    free(file);
}
