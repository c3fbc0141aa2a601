#include <errno.h>

#include "client/lib/handle.h"
#include "client/lib/process.h"
#include "client/lib/thread.h"

statd_heartbeat statd_heartbeat_get(const char *name, uint64_t timeout_ns)
{
	if (!timeout_ns) {
		errno = EINVAL;
		return (statd_heartbeat){};
	}
	return (statd_heartbeat){ handle_get(
		&(struct request){ KIND_HEARTBEAT, name, nullptr, least(timeout_ns, COUNT_MAX) }) };
}

/* Two threads that beat at once may count as one, which is all that the daemon needs. */
void statd_heartbeat_beat(statd_heartbeat heartbeat)
{
	struct heartbeat_record *record = handle_slot(KIND_HEARTBEAT, heartbeat.id);

	if (!record)
		return;
	__atomic_store_n(&record->thread, this_thread->record_offset, __ATOMIC_RELAXED);
	__atomic_store_n(&record->pulse, (count_load(&record->pulse) & ~HEARTBEAT_IDLE) + HEARTBEAT_BEAT,
	                 __ATOMIC_RELEASE);
	process_visit();
}

void statd_heartbeat_idle(statd_heartbeat heartbeat)
{
	struct heartbeat_record *record = handle_slot(KIND_HEARTBEAT, heartbeat.id);

	if (record)
		count_store(&record->pulse, count_load(&record->pulse) | HEARTBEAT_IDLE);
}
