/* Samples come from statm, the cheapest file with the RSS. The high-water mark is only in status, which costs several
 * times as much. But a spike needs page faults, and those take CPU time, which one quick system call tells. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "daemon/input/procfs_file.h"
#include "proto/text.h"

/* The mark is read once the process has run for this long, so that reading costs it a small share of its own work.
 * The kernel keeps the mark meanwhile. A process that hardly runs has it read after this many samples. */
#define PEAK_AFTER_CPU (250 * MICROSECOND)
#define PEAK_AFTER_SAMPLES 30

/* A process that has not run can only have lost pages to the kernel, which shows within this many samples. */
#define IDLE_SAMPLES 5

void rss_probe_close(struct rss_probe *probe)
{
	drop_fd(&probe->fd);
	drop_fd(&probe->status_fd);
}

/* -ESRCH once the thread has let go of its memory. */
static int read_resident(int fd, uint64_t *ret_bytes)
{
	char text[64], *resident;
	int r = procfs_reread(fd, text, sizeof(text));

	if (r < 0)
		return r;
	if (strtoull(text, &resident, 10) == 0)
		return -ESRCH;
	*ret_bytes = strtoull(resident, nullptr, 10) * (uint64_t)getpagesize();
	return 0;
}

static int open_of_thread(pid_t pid, pid_t tid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? procfs_explain(-errno, pid) : fd;
}

static int use_thread(struct rss_probe *probe, pid_t tid, uint64_t *ret_bytes)
{
	AUTO(drop_fd) int statm = open_of_thread(probe->pid, tid, "statm");
	AUTO(drop_fd) int status = statm < 0 ? statm : open_of_thread(probe->pid, tid, "status");
	int r = status < 0 ? status : read_resident(statm, ret_bytes);

	if (r < 0)
		return r;
	probe->fd = take_fd(&statm);
	probe->status_fd = take_fd(&status);
	return 0;
}

static int use_any_thread(struct rss_probe *probe, uint64_t *ret_bytes)
{
	AUTO(drop_folder) DIR *tasks = nullptr;
	int r = procfs_open_tasks(probe->pid, &tasks);

	if (r < 0)
		return r;
	r = -ESRCH;
	for (pid_t tid; r == -ESRCH && (tid = procfs_next_id(tasks));)
		r = use_thread(probe, tid, ret_bytes);
	return r;
}

/* Any living thread shows the memory of the whole process. */
static int reopen(struct rss_probe *probe, uint64_t *ret_bytes)
{
	struct procfs_stat stat = {};

	rss_probe_close(probe);

	int r = use_thread(probe, probe->pid, ret_bytes);

	if (r == -ESRCH)
		r = use_any_thread(probe, ret_bytes);
	/* If the pid is still our process's after the opening, it was during it. */
	if (r == 0)
		r = procfs_stat(probe->pid, probe->pid, &stat);
	if (r == 0 && stat.start_ticks != probe->start_ticks)
		r = -ESRCH;
	if (r < 0)
		rss_probe_close(probe);
	return r;
}

int rss_probe_open(struct rss_probe *probe, pid_t pid, uint64_t start_ticks)
{
	uint64_t resident;

	*probe = (struct rss_probe){ .fd = -1, .status_fd = -1, .pid = pid, .start_ticks = start_ticks };
	return reopen(probe, &resident);
}

static void note_name(struct rss_probe *probe, const char *line)
{
	char name[sizeof(probe->name)] = "";

	text_copy(name, sizeof(name), line, strcspn(line, "\n"));
	probe->renamed |= strcmp(name, probe->name) != 0;
	memcpy(probe->name, name, sizeof(name));
}

/* 0 if it cannot be read. */
static uint64_t read_mark(struct rss_probe *probe)
{
	AUTO(drop_memory) char *status = nullptr;

	if (procfs_read_fd(probe->status_fd, &status) < 0)
		return 0;

	const char *name = procfs_field(status, "Name:\t"), *kib = procfs_field(status, "VmHWM:");

	if (name)
		note_name(probe, name);
	return kib ? strtoull(kib, nullptr, 10) * KIB : 0;
}

/* Of all its threads; 0 if it cannot be read. Any user may ask. */
static uint64_t cpu_time(pid_t pid)
{
	/* What clock_getcpuclockid() gives, without its extra system call. */
	return clock_ns((clockid_t)(~(unsigned)pid << 3 | 2));
}

static bool mark_is_due(struct rss_probe *probe, uint64_t cpu)
{
	if (!cpu || !probe->cpu_at_peak)
		return true;
	if (cpu == probe->cpu_at_peak)
		return false;
	return cpu - probe->cpu_at_peak >= PEAK_AFTER_CPU || ++probe->samples_since_peak >= PEAK_AFTER_SAMPLES;
}

static int resident_now(struct rss_probe *probe, uint64_t cpu, bool fully, uint64_t *ret_bytes)
{
	bool idle = cpu && cpu == probe->cpu_at_resident && ++probe->samples_since_resident < IDLE_SAMPLES;
	int r = idle && !fully ? 0 : read_resident(probe->fd, &probe->resident);

	if (!idle || r < 0) {
		probe->cpu_at_resident = r < 0 ? 0 : cpu;
		probe->samples_since_resident = 0;
	}
	*ret_bytes = probe->resident;
	return r;
}

static int sample(struct rss_probe *probe, bool fully, struct rss_sample *ret_sample)
{
	uint64_t cpu = cpu_time(probe->pid), resident = 0;
	int r = probe->fd < 0 ? -ESRCH : resident_now(probe, cpu, fully, &resident);

	if (r == -ESRCH) {
		r = reopen(probe, &resident);
		fully = true;
	}
	if (r < 0)
		return r;

	uint64_t mark = fully || mark_is_due(probe, cpu) ? read_mark(probe) : 0;

	if (mark) {
		probe->cpu_at_peak = cpu;
		probe->samples_since_peak = 0;
	}
	probe->peak = greatest(probe->peak, greatest(mark, resident));
	*ret_sample = (struct rss_sample){ .now = resident, .peak = probe->peak };
	return 0;
}

int rss_probe_sample(struct rss_probe *probe, struct rss_sample *ret_sample)
{
	return sample(probe, false, ret_sample);
}

int rss_probe_sample_fully(struct rss_probe *probe, struct rss_sample *ret_sample)
{
	return sample(probe, true, ret_sample);
}
