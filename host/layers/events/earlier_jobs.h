/* Finds in the event log the last jobs of servers that have ended, so that `ping` can list them. */
#ifndef HOST_LAYERS_EVENTS_EARLIER_JOBS_H
#define HOST_LAYERS_EVENTS_EARLIER_JOBS_H

/* At a server's start. The job list then gets those in roots that this server allows, latest first.
 */
void earlier_jobs_open(void);

#endif
