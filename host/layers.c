#include "host/layers.h"

#include "host/core/work/limits.h"
#include "host/core/work/turn.h"
#include "host/layers/events/events.h"
#include "host/layers/host_tools/gh/authorship.h"
#include "host/layers/host_tools/relay/relay.h"
#include "host/layers/project/layer.h"
#include "host/layers/sandbox/sandbox.h"

const struct layer *const all_layers[] = {
    &turn_layer,       &sandbox_layer, &authorship_layer, &project_layer,
    &host_tools_layer, &limits_layer,  &events_layer,     NULL,
};
