#include "host/base/config/history_options.h"

#include "host/base/config/folders.h"
#include "host/base/config/job_limits.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { STORE_BYTES_MIN = 256 * 1024, PATTERNS_MAX = 256, PATTERN_BYTES_MAX = 4096 };

static bool read_size(struct document *document, const json_t *object, const char *key,
                      uint64_t minimum, uint64_t *bytes)
{
    const json_t *const value = json_object_get(object, key);
    return value == NULL || (size_parse(value, bytes) && *bytes >= minimum) ||
           document_reject(document, (struct place){object, key, 0},
                           "\"%s\" is not a size from %s to 1024T; write a whole number of bytes, "
                           "or one with a unit, as in \"500M\" or \"2G\"",
                           key, minimum > 1 ? "256K" : "1 byte");
}

/* As in .gitignore, a bare name fits at any depth, and any other pattern starts at the root. */
static void add_pattern(struct strings *patterns, const char *given)
{
    char *const pattern = folders_expand(given);
    size_t length = strlen(pattern);
    while (length > 1 && pattern[length - 1] == '/') {
        pattern[--length] = '\0';
    }
    if (strchr(pattern, '/') == NULL) {
        strings_take(patterns, text_format("**/%s", pattern));
    } else {
        strings_add(patterns, pattern + (text_starts_with(pattern, "./") ? 2 : 0));
    }
    /* A leading slash can also stand for the root. */
    if (given[0] == '/') {
        strings_add(patterns, pattern + 1);
    }
    free(pattern);
}

static bool read_patterns(struct document *document, const json_t *object, const char *key,
                          struct strings *patterns)
{
    struct strings given = {0};
    bool valid = document_texts(document, object, key, &given);
    for (size_t index = 0; valid && index < given.count; index++) {
        const char *const text = given.items[index];
        char *const whole = text_format("/%s/", text);
        const char *const fault =
            index >= PATTERNS_MAX              ? "there are more than 256; use wildcards"
            : strlen(text) > PATTERN_BYTES_MAX ? "it is over 4096 bytes; shorten it"
            : text[strspn(text, "./")] == '\0' || strstr(whole, "/../") != NULL
                ? "it names nothing inside the project; write a name, or a path from the root"
            : text[0] == '!' || strpbrk(text, "{}") != NULL
                ? "only *, ? and ** are wildcards; list each pattern by itself, in \"exclude\" or "
                  "\"include\""
                : NULL;
        free(whole);
        valid = fault == NULL ||
                document_reject(document, (struct place){json_object_get(object, key), NULL, index},
                                "cannot use \"%.80s\" in \"%s\": %s", text, key, fault);
        add_pattern(patterns, text);
    }
    strings_free(&given);
    return valid;
}

bool history_options_read(struct document *document, struct history_options *options)
{
    static const char *const keys[] = {"enabled", "max_bytes", "max_file_bytes",
                                       "exclude", "include",   NULL};
    *options = (struct history_options){
        .enabled = true,
        .max_bytes = UINT64_C(2) << 30,
        .max_file_bytes = UINT64_C(100) << 20,
    };
    json_t *object = NULL;
    if (!document_object(document, document->root, "history", &object)) {
        return false;
    }
    return object == NULL ||
           (document_check_keys(document, object, keys) &&
            document_boolean(document, object, "enabled", &options->enabled) &&
            read_size(document, object, "max_bytes", STORE_BYTES_MIN, &options->max_bytes) &&
            read_size(document, object, "max_file_bytes", 1, &options->max_file_bytes) &&
            read_patterns(document, object, "exclude", &options->exclude) &&
            read_patterns(document, object, "include", &options->include));
}
