#include "host/work/layer.h"

#include "host/events/events.h"
#include "host/gh/authorship.h"
#include "host/project/layer.h"
#include "host/relay/relay.h"
#include "host/sandbox/sandbox.h"
#include "host/work/turn.h"

const struct layer *const layers[] = {
    &turn_layer,   &sandbox_layer, &authorship_layer, &project_layer, &host_tools_layer,
    &events_layer, NULL,
};
