#include "host/core/work/layer.h"

static const struct layer *const none[] = {NULL};
static const struct layer *const *in_use = none;

void layers_use(const struct layer *const *list)
{
    in_use = list;
}

const struct layer *const *layers_in_use(void)
{
    return in_use;
}

void layers_announce(const char *event, const char *root, json_t *fields)
{
    for (const struct layer *const *layer = in_use; *layer != NULL; layer++) {
        if ((*layer)->observe != NULL) {
            (*layer)->observe(event, root, fields);
        }
    }
    json_decref(fields);
}
