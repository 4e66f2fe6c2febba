/* Announces each question on the user's desktop, with notify-send. */
#ifndef HOST_LAYERS_NOTIFIER_NOTIFIER_H
#define HOST_LAYERS_NOTIFIER_NOTIFIER_H

#include "host/core/work/layer.h"

/* It admits nothing, and does nothing until there is a question. */
extern const struct layer notifier_layer;

#endif
