#include "runtime/system/abstract.h"

int abstract_listen(const char *name)
{
    (void)name;
    return -1;
}

pid_t abstract_find_listener(const char *name)
{
    (void)name;
    return 0;
}
