/* The files in /etc that this user can read although others cannot, which every sandbox hides. */
#ifndef RUNTIME_SANDBOX_ETC_SECRETS_H
#define RUNTIME_SANDBOX_ETC_SECRETS_H

#include "runtime/base/buffer.h"

/* Searches /etc at the first call, and records a failure if that is incomplete. The list stays. */
const struct strings *etc_secrets(void);

#endif
