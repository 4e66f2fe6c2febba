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

int watch_add_names(int queue, int folder)
{
    return watch_add(queue, folder);
}

void watch_read(int queue, watch_event_fn *on_event)
{
    (void)queue;
    (void)on_event;
}
