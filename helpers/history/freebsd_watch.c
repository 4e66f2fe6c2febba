/* kqueue needs a descriptor for each file, so every checkpoint reads the whole tree instead. */
#include "helpers/history/watch.h"

size_t watch_allowance(void)
{
    return 0;
}

int watch_add(int queue, int file)
{
    (void)queue;
    (void)file;
    return -1;
}

void watch_read(int queue, watch_event_fn *on_event)
{
    (void)queue;
    (void)on_event;
}
