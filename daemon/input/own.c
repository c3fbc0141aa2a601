#include "daemon/input/own.h"

#include "daemon/input/procfs.h"

bool own_rss(uint64_t *ret_bytes)
{
	AUTO(rss_probe_close) struct rss_probe probe = RSS_PROBE_CLOSED;
	struct procfs_identity identity;
	struct rss_sample sample;

	if (procfs_identity(getpid(), &identity) < 0 ||
	    rss_probe_open(&probe, identity.pid, identity.start_ticks) < 0 || rss_probe_sample(&probe, &sample) < 0)
		return false;
	*ret_bytes = sample.now;
	return true;
}
