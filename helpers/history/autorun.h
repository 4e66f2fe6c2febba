/* Files that other programs run or obey unasked, outside the sandbox: hooks, editors' tasks,
 * direnv's file, package scripts and CI workflows. */
#ifndef HELPERS_HISTORY_AUTORUN_H
#define HELPERS_HISTORY_AUTORUN_H

#include "helpers/history/state.h"

bool autorun_is_affected(const struct change *change);

#endif
