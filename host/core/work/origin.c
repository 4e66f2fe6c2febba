#include "host/core/work/origin.h"

#include "host/base/json/value.h"
#include "runtime/base/text.h"

#include <string.h>

static struct origin current;

struct origin_name origin_name_of(const char *text)
{
    struct origin_name name = {{0}};
    if (text != NULL) {
        const struct bytes start = {text, strnlen(text, ORIGIN_NAME_MAX + TEXT_CONTEXT)};
        memcpy(name.text, text, text_cut_before(start, size_min(start.length, ORIGIN_NAME_MAX)));
    }
    return name;
}

static void set_known(json_t *object, const char *key, const struct origin_name *name)
{
    if (name->text[0] != '\0') {
        json_object_set_new(object, key, value_of_text(name->text));
    }
}

void origin_describe(const struct origin *origin, json_t *object)
{
    set_known(object, "connector", &origin->connector);
    set_known(object, "peer", &origin->peer);
    set_known(object, "client", &origin->client);
}

const struct origin *origin_current(void)
{
    return &current;
}

void origin_set_current(const struct origin *origin)
{
    current = origin != NULL ? *origin : (struct origin){0};
}
