#include "daemon/model/process.h"

#include <utlist.h>

#include "daemon/model/model.h"
#include "daemon/model/recording.h"
#include "daemon/model/watch.h"

const char *const process_state_names[PROCESS_STATES] = { "running", "exited", "signaled", "vanished", "untracked" };

int process_new(struct user *user, uint64_t id, const char *app, struct process **ret_process)
{
	struct process *process;
	int r = user_check(user, LIMIT_PROCESSES, 1);

	if (r == 0)
		r = user_allocate(user, sizeof(*process), &process);
	if (r != 0)
		return r;
	process->entry = (struct entry){ .id = id, .user = user };
	process->boot = user->model->boot;
	process->oom = -1;
	r = app_get(user, app, &process->app);
	if (r == 0)
		r = roster_add(&user->model->processes, &process->entry);
	if (r < 0) {
		process_free(process);
		return r;
	}
	user_charge(user, LIMIT_PROCESSES, 1);
	*ret_process = process;
	return 0;
}

int process_set_app(struct process *process, const char *app)
{
	struct app *old = process->app;
	int r = app_get(process->entry.user, app, &process->app);

	if (r < 0)
		return r;
	if (process->app != old)
		process_touch(process);

	struct recording *recording = roster_find(&process->entry.user->model->recordings, process->entry.id);

	if (recording)
		recording_set_app(recording, process->app);
	app_put(old);
	return 0;
}

void process_touch(struct process *process)
{
	roster_touch(&process->entry.user->model->processes, &process->entry);
}

void process_checkpoint(struct process *process)
{
	process_touch(process);
	for (struct heartbeat *heartbeat = process->heartbeats; heartbeat; heartbeat = heartbeat->hh.next)
		heartbeat_touch(heartbeat);
}

struct process *process_running(const struct model *model, uint64_t id)
{
	struct process *process = roster_find(&model->processes, id);

	return process && process->state == PROCESS_RUNNING ? process : nullptr;
}

/* `source` is NULL for those of JSON. */
static void remove_heartbeats(struct process *process, const struct source *source)
{
	struct heartbeat *heartbeat, *next;

	HASH_ITER(hh, process->heartbeats, heartbeat, next)
		if (heartbeat->source == source)
			heartbeat_remove(heartbeat);
}

void process_retire_source(struct source *source)
{
	source->retired = true;
	remove_heartbeats(source->process, source);
	process_touch(source->process);
}

void process_retire(struct process *process)
{
	for (struct source *source = process->sources; source; source = source->next)
		process_retire_source(source);
	remove_heartbeats(process, nullptr);
	while (process->watches)
		watch_leave(process->watches);
	process_touch(process);
}

int process_fold_one(struct process *process)
{
	int r = 0;

	for (struct source *source = process->sources; source && r == 0; source = source->next)
		r = source_fold_one(source);
	return r;
}

void process_remove(struct process *process)
{
	while (process->heartbeats)
		heartbeat_remove(process->heartbeats);
	user_give(process->entry.user, LIMIT_PROCESSES, 1);
	roster_remove(&process->entry.user->model->processes, &process->entry);
}

void report_clear(struct report *report)
{
	free(report->summary);
	free(report->detail);
	free(report->series);
	free(report->watches);
	*report = (struct report){};
}

void process_free(struct process *process)
{
	struct user *user = process->entry.user;
	struct source *source, *next;

	LL_FOREACH_SAFE(process->sources, source, next)
		source_free(source);
	for (const struct thread *thread = process->threads; thread; thread = thread->hh.next)
		user_give(user, LIMIT_MEMORY, thread_weight(thread));
	drop_threads(&process->threads);
	memory_free(&process->memory, user);
	report_clear(&process->report);
	free(process->cgroup);
	app_put(process->app);
	user_free(user, process, sizeof(*process));
}
