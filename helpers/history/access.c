#include "helpers/history/access.h"

#include "helpers/history/checkpoint.h"
#include "helpers/history/running.h"
#include "helpers/history/store.h"
#include "runtime/base/log.h"

#include <stdlib.h>
#include <unistd.h>

enum { SILENT_WAIT_MS = 2000, WAIT_MS = 100 * 1000 };

bool access_lock(void)
{
    if (store_lock(SILENT_WAIT_MS)) {
        return true;
    }
    if (store_problem() == NULL && isatty(STDERR_FILENO)) {
        log_info("waiting for a checkpoint to end");
    }
    if (store_problem() == NULL && !store_lock(WAIT_MS)) {
        store_fail("another Sonbal process has kept the history locked for 100 s; resume or end "
                   "it, and try again");
    }
    return store_problem() == NULL;
}

bool access_for_writing(void)
{
    struct checkpoint checkpoint = {0};
    const bool taken = access_lock() && checkpoint_take(&checkpoint);
    strings_free(&checkpoint.lost);
    return taken;
}

bool access_for_reading(void)
{
    char *const problem = access_for_writing() ? NULL : memory_copy_text(store_problem());
    if (problem != NULL) {
        store_close();
    }
    if (store_open() && problem != NULL) {
        log_warning("the latest changes are not recorded: %s", problem);
    }
    running_leave();
    store_unlock();
    free(problem);
    store_begin();
    return store_problem() == NULL;
}
