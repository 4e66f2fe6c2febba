/* This file has moved to sdk/support/net. */
#include "net/http.h"
