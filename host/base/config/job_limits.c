#include "host/base/config/job_limits.h"

#include "runtime/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum {
    MEMORY_PERCENT_DEFAULT = 80,
    MEMORY_BYTES_MIN = 1024 * 1024,
    PROCESSES_DEFAULT = 8192,
    PROCESSES_MAX = 4 * 1024 * 1024,
    CPU_PERCENT_MAX = 100 * 1024,
    TIMEOUT_MS_DEFAULT = 60 * 60 * 1000,
};

#define MEMORY_BYTES_MAX (UINT64_C(1) << 50)

/* A hundred years, which stands in for no timeout because every timer can hold it. */
#define TIMEOUT_MS_MAX (INT64_C(100) * 365 * 24 * 60 * 60 * 1000)

static bool read_count(struct document *document, const json_t *object, const char *key,
                       int64_t maximum, uint64_t *count)
{
    const json_t *const value = json_object_get(object, key);
    if (value == NULL) {
        return true;
    }
    const json_int_t number = json_integer_value(value);
    *count = (uint64_t)number;
    return json_is_null(value) || (number >= 1 && number <= maximum) ||
           document_reject(document, (struct place){object, key, 0},
                           "\"%s\" is not a whole number from 1 to %" PRId64
                           "; write one without quotes, or null for no limit",
                           key, maximum);
}

/* Returns the bytes in a unit such as "G", "GB" or "GiB", or 0 if it is not one. */
static uint64_t unit_of(const char *text)
{
    static const char letters[] = "KMGT";
    if (text[0] == '\0') {
        return 1;
    }
    const char *const letter = strchr(letters, toupper((unsigned char)text[0]));
    const bool known = letter != NULL && (text[1] == '\0' || strcasecmp(text + 1, "B") == 0 ||
                                          strcasecmp(text + 1, "iB") == 0);
    return known ? UINT64_C(1024) << (10 * (letter - letters)) : 0;
}

/* Reads a whole number, and returns the unit that follows it; or NULL. */
static const char *read_amount(const json_t *value, uint64_t *number)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    *number = (uint64_t)json_integer_value(value);
    if (!json_is_integer(value) && !text_read_number(&text, number)) {
        return NULL;
    }
    return text + strspn(text, " ");
}

bool size_parse(const json_t *value, uint64_t *bytes)
{
    uint64_t number = 0;
    const char *const text = read_amount(value, &number);
    const uint64_t unit = text != NULL ? unit_of(text) : 0;
    *bytes = number * unit;
    return unit > 0 && number <= MEMORY_BYTES_MAX / unit;
}

static bool parse_memory(const json_t *value, struct size_limits *limits)
{
    uint64_t number = 0;
    const char *const text = read_amount(value, &number);
    if (text != NULL && strcmp(text, "%") == 0) {
        limits->memory_percent = number;
        return number >= 1 && number <= 100;
    }
    return size_parse(value, &limits->memory_bytes) && limits->memory_bytes >= MEMORY_BYTES_MIN;
}

bool size_limits_read(struct document *document, const json_t *object, struct size_limits *limits)
{
    const json_t *const memory = json_object_get(object, "memory");
    if (memory != NULL) {
        limits->memory_bytes = limits->memory_percent = 0;
    }
    if (memory != NULL && !json_is_null(memory) && !parse_memory(memory, limits)) {
        return document_reject(document, (struct place){object, "memory", 0},
                               "\"memory\" is not a size from 1M to 1024T, or from 1%% to 100%%; "
                               "write a whole number, as in \"4G\", \"1536M\" or \"50%%\", or null "
                               "for no limit");
    }
    return read_count(document, object, "processes", PROCESSES_MAX, &limits->processes);
}

bool job_limits_read(struct document *document, struct job_limits *limits)
{
    static const char *const keys[] = {"memory", "processes", "cpu_percent", "timeout_ms", NULL};
    *limits = (struct job_limits){
        .size = {.memory_percent = MEMORY_PERCENT_DEFAULT, .processes = PROCESSES_DEFAULT},
        .timeout_ms = TIMEOUT_MS_DEFAULT,
    };
    json_t *object = NULL;
    if (!document_object(document, document->root, "job_limits", &object)) {
        return false;
    }
    limits->processes_chosen = json_object_get(object, "processes") != NULL;
    return object == NULL ||
           (document_check_keys(document, object, keys) &&
            size_limits_read(document, object, &limits->size) &&
            read_count(document, object, "cpu_percent", CPU_PERCENT_MAX, &limits->cpu_percent) &&
            read_count(document, object, "timeout_ms", TIMEOUT_MS_MAX, &limits->timeout_ms));
}

uint64_t job_limits_timeout(const struct job_limits *limits, uint64_t wanted_ms)
{
    const uint64_t most_ms = limits->timeout_ms > 0 ? limits->timeout_ms : TIMEOUT_MS_MAX;
    return wanted_ms > 0 && wanted_ms < most_ms ? wanted_ms : most_ms;
}
