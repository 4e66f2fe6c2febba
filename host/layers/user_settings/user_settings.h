/* Gives sandboxed commands the user's settings for git and for package managers, without their
 * secrets. Before each command it brings the copies in the root's private home up to date. */
#ifndef HOST_LAYERS_USER_SETTINGS_USER_SETTINGS_H
#define HOST_LAYERS_USER_SETTINGS_USER_SETTINGS_H

#include "host/core/work/layer.h"

extern const struct layer user_settings_layer;

#endif
