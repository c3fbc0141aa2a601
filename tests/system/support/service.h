/* The installed statd.service, in the container that tests/system/run boots. Its users are alice, bob, and carol, who
 * is in the group statd. */
#pragma once

#include "tests/system/support/children.h"

#define STATE_FOLDER "/var/lib/statd"

/* Runs a line of sh that must succeed, and gives what it printed. */
#define MUST(...) must(shell(__VA_ARGS__), __LINE__)
char *must(struct outcome outcome, int line);

/* Leaves the service stopped and as installed, with no store. It refuses to run outside the container. */
void service_clear(void);
/* The same, and then starts it with these options, sampling every 50 ms. */
void service_start(const char *options);

/* A property of the unit, such as "MainPID". */
char *service_property(const char *name);
long service_number(const char *name);
/* Overrides a setting of the unit, until service_clear(). */
void service_set(const char *name, const char *value);

/* Kills the daemon, and returns when systemd has forked the next, which is not yet ready. */
void service_kill(void);
/* Kills the daemon and keeps the next from starting, while systemd goes on holding the descriptors. */
void service_hold_down(void);
void service_release(void);

uid_t user_named(const char *name);
