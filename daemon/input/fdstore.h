/* systemd's descriptor store holds each process's segments and pidfd while the daemon is down. They all bear the
 * process's id as their name. Without systemd, none of this does anything. */
#pragma once

#include "daemon/input/tracker.h"

/* The descriptors that the daemon was started with. */
struct heirlooms {
	int count;
	char **names;
	int listener; /* -1 if there is none */
};

/* Returns 0 or negative errno. */
int heirlooms_receive(struct heirlooms *heirlooms);
void heirlooms_free(struct heirlooms *heirlooms);
/* Whether this one of them is a socket for /metrics, which fdstore_restore() leaves open. */
bool heirloom_is_for_metrics(int fd);

/* Starts a tracker for each process from the store, gives it its descriptors back, and lets go of all others. */
int fdstore_restore(struct manager *manager, const struct heirlooms *heirlooms);

/* Hands over what systemd lacks of this process. */
void fdstore_keep(struct tracker *tracker);
void fdstore_forget(struct tracker *tracker);
