/* What a launcher waits for: requests, cancels, deadlines, exits and changes to protected paths. */
#ifndef RUNTIME_SANDBOX_LAUNCHER_LOOP_H
#define RUNTIME_SANDBOX_LAUNCHER_LOOP_H

/* Returns once the server has gone or has cancelled the launcher, and no sandbox is left. */
void launcher_loop_run(int channel);

#endif
