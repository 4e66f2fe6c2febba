/* Where a caller finds the relay. */
#ifndef HOST_LAYERS_HOST_TOOLS_PROTOCOL_PLACES_H
#define HOST_LAYERS_HOST_TOOLS_PROTOCOL_PLACES_H

#include "runtime/sandbox/places.h"

#define RELAY_VARIABLE "SONBAL_RELAY"
#define RELAY_ROOT_VARIABLE "SONBAL_RELAY_ROOT"

/* Inside a sandbox: the running executable, and a shim folder's shared folder. */
#define INSIDE_IMAGE SANDBOX_FOLDER "/bin/sonbal"
#define INSIDE_SHARED SANDBOX_FOLDER "/host"
#define INSIDE_SHIMS INSIDE_SHARED "/bin"
#define INSIDE_SOCKET INSIDE_SHARED "/socket"
#define INSIDE_GIT_SETTINGS_NAME "gitconfig"
#define INSIDE_GIT_SETTINGS INSIDE_SHARED "/" INSIDE_GIT_SETTINGS_NAME

/* The shims through which git uses the user's login and key. git finds the first by the name that
 * remote.NAME.vcs gives. */
#define GIT_TRANSPORT "sonbal"
#define GIT_REMOTE_SHIM "git-remote-" GIT_TRANSPORT
#define GIT_SIGN_SHIM "git-sign-sonbal"

#endif
