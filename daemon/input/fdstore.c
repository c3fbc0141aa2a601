#include "daemon/input/fdstore.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

int heirlooms_receive(struct heirlooms *heirlooms)
{
	*heirlooms = (struct heirlooms){ .listener = -1 };

	int r = sd_listen_fds_with_names(true, &heirlooms->names);

	if (r < 0)
		return r;
	heirlooms->count = r;
	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + r && heirlooms->listener < 0; fd++)
		if (sd_is_socket_unix(fd, SOCK_STREAM, true, nullptr, 0) > 0)
			heirlooms->listener = fd;
	return 0;
}

void heirlooms_free(struct heirlooms *heirlooms)
{
	for (int i = 0; i < heirlooms->count; i++)
		free(heirlooms->names[i]);
	free(heirlooms->names);
	*heirlooms = (struct heirlooms){ .listener = -1 };
}

bool heirloom_is_for_metrics(int fd)
{
	return sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, true, 0) > 0;
}

static struct process *owner_of(const struct manager *manager, const char *name)
{
	return process_running(&manager->model, strtoull(name, nullptr, 16));
}

static int restore_pidfd(struct manager *manager, const char *name, int fd)
{
	struct process *process = owner_of(manager, name);

	if (process && !process->tracker)
		return tracker_restore(manager, process, fd);
	if (!process)
		sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
	close(fd);
	return 0;
}

static int restore_segment(struct manager *manager, const char *name, int fd)
{
	AUTO(drop_fd) int owned = fd;
	AUTO(drop_segment) struct segment *segment = nullptr;
	struct process *process = owner_of(manager, name);
	int r = process ? segment_open(&owned, &segment) : 0;

	if (!process)
		sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
	else
		process->tracker->kept = true;
	if (!segment || !source_find(process, segment->id))
		return r == -ENOMEM ? r : 0;
	segment->kept = true;
	return tracker_attach(process->tracker, &segment);
}

int fdstore_restore(struct manager *manager, const struct heirlooms *heirlooms)
{
	const struct list *processes = &manager->model.processes.entries;
	AUTO(drop_memory) bool *is_segment = calloc((size_t)heirlooms->count + 1, sizeof(bool));
	int r = is_segment ? 0 : -ENOMEM;

	manager->model.restoring = true;
	for (int i = 0; i < heirlooms->count && r == 0; i++) {
		int fd = SD_LISTEN_FDS_START + i;

		is_segment[i] = segment_fd_safe(fd);
		if (!is_segment[i] && fd != heirlooms->listener && !heirloom_is_for_metrics(fd))
			r = restore_pidfd(manager, heirlooms->names[i], fd);
	}
	for (size_t i = 0; i < processes->count && r == 0; i++)
		if (!((struct process *)processes->items[i])->tracker)
			r = tracker_restore(manager, processes->items[i], -1);
	for (int i = 0; i < heirlooms->count && r == 0; i++)
		if (is_segment[i])
			r = restore_segment(manager, heirlooms->names[i], SD_LISTEN_FDS_START + i);
	manager->model.restoring = false;
	return r;
}

static bool keep_fd(const struct process *process, int fd)
{
	char message[64];

	/* Without FDPOLL=0, systemd would drop a pidfd when its process is reaped. */
	snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%" PRIx64, process->entry.id);
	return sd_pid_notify_with_fds(0, false, message, &fd, 1) > 0;
}

void fdstore_keep(struct tracker *tracker)
{
	const struct process *process = tracker->process;
	bool had_any = tracker->kept;

	/* A descriptor is of use only with its process in the store. */
	if (!getenv("NOTIFY_SOCKET") || !store_path(tracker->manager->store))
		return;
	manager_commit(tracker->manager);
	for (const struct source *source = process->sources; source; source = source->next) {
		if (source->segment && !source->segment->kept && !source->segment->copy) {
			source->segment->kept = keep_fd(process, source->segment->fd);
			tracker->kept |= source->segment->kept;
		}
	}
	if (!had_any && tracker->pidfd >= 0)
		tracker->kept |= keep_fd(process, tracker->pidfd);
}

void fdstore_forget(struct tracker *tracker)
{
	if (tracker->kept)
		sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%" PRIx64, tracker->process->entry.id);
}
