/* What every command that launches processes needs: settings, keepers and layers. */
#ifndef HOST_CORE_SERVER_CORE_H
#define HOST_CORE_SERVER_CORE_H

#include <stdint.h>

/* Returns NULL, or the cause and the cure, which the caller frees. Blocks. */
char *core_open(void);

/* Once no work is live, or after core_open failed: closes the layers, and runs the loop until the
 * keepers have gone. */
void core_close(void);

/* The same, but waits this long for the keepers to leave. */
void core_close_within(uint64_t patience_ms);

#endif
