/* A tracked process, from when it is first seen until its values are folded and its report is stored. */
#pragma once

#include "daemon/model/heartbeat.h"
#include "daemon/model/memory.h"
#include "daemon/model/roster.h"
#include "daemon/model/source.h"
#include "daemon/model/thread.h"

#define PROCESS_SOURCES_MAX 1024
#define PROCESS_NAME_SIZE 16

enum process_state {
	PROCESS_RUNNING,
	PROCESS_EXITED,
	PROCESS_SIGNALED,
	PROCESS_VANISHED,
	PROCESS_UNTRACKED,
	PROCESS_STATES,
};

extern const char *const process_state_names[PROCESS_STATES];

/* What is kept of an ended process, ready for the store. */
struct report {
	char *summary, *detail; /* JSON members */
	char *series, *watches; /* as daemon/output/report.c lays them out */
	size_t series_size, watches_size;
};

struct process {
	struct entry entry;
	pid_t pid, ppid, container_pid;
	uint64_t boot;        /* the model's, when it was first seen */
	uint64_t start_ticks; /* 0 if it was gone before we looked */
	char name[PROCESS_NAME_SIZE];
	char *cgroup;
	struct app *app;
	bool app_chosen; /* if not, the app follows the name */
	bool tree;       /* its children are tracked */
	bool tree_app;   /* under its app */
	bool hidden;     /* only they are */

	enum process_state state;
	int status; /* the exit status, or the signal */
	int oom;    /* whether its cgroup's OOM kills rose; negative if nobody knows */
	uint64_t started_at, ended_at;
	bool incomplete;
	bool notable; /* it has a finding or ended badly, so ordinary reports do not push its own out */

	uint64_t dropped[LOSSES]; /* its latest finding about each */

	struct memory memory;
	struct growth_pair growth;
	bool stepped;
	uint64_t step;

	struct source *sources;
	struct heartbeat *heartbeats;
	struct thread *threads;
	struct watch *watches;
	struct report report;    /* until the store has it */
	struct tracker *tracker; /* not the model's business */
};

/* `id` is 0 for a process that is new. Returns 0, -EDQUOT or -ENOMEM. */
int process_new(struct user *user, uint64_t id, const char *app, struct process **ret_process);
/* Returns 0, -EDQUOT or -ENOMEM. */
int process_set_app(struct process *process, const char *app);
void process_touch(struct process *process);
/* Touches its heartbeats too. */
void process_checkpoint(struct process *process);

/* Its id, as the process sees it. */
static inline pid_t process_main_thread(const struct process *process)
{
	return process->container_pid ? process->container_pid : process->pid;
}

/* NULL unless that process runs. */
struct process *process_running(const struct model *model, uint64_t id);

/* The program behind a source is gone, with its heartbeats. */
void process_retire_source(struct source *source);
/* Retires all sources, and removes the heartbeats and watches. */
void process_retire(struct process *process);
/* Moves one more share into its app's totals. Returns 1, 0 if none is left, or -ENOMEM. */
int process_fold_one(struct process *process);

/* For a process without shares. It is freed once the store knows. */
void process_remove(struct process *process);
void process_free(struct process *process);
void report_clear(struct report *report);
