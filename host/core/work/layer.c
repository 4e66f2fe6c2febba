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
