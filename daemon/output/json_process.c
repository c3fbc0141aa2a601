#include "daemon/model/conclude.h"
#include "daemon/model/model.h"
#include "daemon/output/json.h"
#include "daemon/output/trace.h"

#define HELD_MAX 256

static void write_figures(struct writer *writer, const struct figures *figures, bool current)
{
	write_count_if(writer, "now", figures->samples && current, figures->now);
	write_count_if(writer, "avg", figures->samples, figures_average(figures));
	write_count_if(writer, "peak", figures->samples || figures->peak, figures->peak);
}

static void write_level(struct writer *writer, const struct level *level, enum level_kind kind)
{
	bool current = level->state == LEVEL_OK || level->state == LEVEL_STALE;

	write_open(writer, level_names[kind], '{');
	write_text(writer, "state", level_state_names[level->state]);
	write_figures(writer, &level->figures, current);
	write_count(writer, "samples", level->figures.samples);
	if (level->state == LEVEL_STALE)
		write_count(writer, "age_ns", count_subtract(clock_ns(CLOCK_BOOTTIME), level->sampled_at));
	if (kind != LEVEL_RSS) {
		write_open(writer, "groups", '{');
		for (const struct memory_group *group = level->groups; group; group = group->next) {
			write_name(writer, group->name);
			write_open(writer, nullptr, '{');
			write_figures(writer, &group->figures, current);
			write_close(writer, '}');
		}
		write_close(writer, '}');
	}
	write_close(writer, '}');
}

static void write_ending(struct writer *writer, const struct process *process)
{
	char name[16];

	write_text(writer, "state", process_state_names[process->state]);
	if (process->state == PROCESS_EXITED)
		write_integer(writer, "exit_status", process->status);
	if (process->state != PROCESS_SIGNALED)
		return;
	write_integer(writer, "signal", process->status);
	write_text(writer, "signal_name", signal_name(name, process->status));
	if (process->oom < 0)
		write_null(writer, "oom");
	else
		write_flag(writer, "oom", process->oom);
}

static void write_heartbeats(struct writer *writer, const struct process *process)
{
	write_open(writer, "heartbeats", '[');
	for (const struct heartbeat *heartbeat = process->heartbeats; heartbeat; heartbeat = heartbeat->hh.next) {
		write_open(writer, nullptr, '{');
		write_text(writer, "name", heartbeat->name);
		write_text(writer, "state", heartbeat_state_names[heartbeat->state]);
		write_count(writer, "timeout_ns", heartbeat->timeout);
		write_count_if(writer, "age_ns", heartbeat->state != HEARTBEAT_WAITING,
		               count_subtract(clock_ns(CLOCK_MONOTONIC), heartbeat->heard_at));
		write_count_if(writer, "tid", heartbeat->tid > 0, (uint64_t)heartbeat->tid);
		write_close(writer, '}');
	}
	write_close(writer, ']');
}

static void write_held(struct writer *writer, const struct process *process)
{
	size_t count = 0;

	write_open(writer, "held", '[');
	for (const struct source *source = process->sources; source; source = source->next) {
		for (size_t i = 0; i < source->resources.count && count < HELD_MAX; i++) {
			struct share *share = source->resources.items[i];
			struct balance balance = part_balance((struct part){ share->series, share });

			if (balance.count <= 0 || (share->tally.flags & TALLY_UNPAIRED))
				continue;
			write_open(writer, nullptr, '{');
			write_text(writer, "name", share->series->key);
			write_labels(writer, series_key(share->series));
			write_integer(writer, "live", balance.count);
			write_integer(writer, "live_bytes", balance.bytes);
			write_close(writer, '}');
			count++;
		}
	}
	write_close(writer, ']');
}

void write_process_summary(struct writer *writer, const struct process *process)
{
	write_count(writer, "id", process->entry.id);
	write_integer(writer, "pid", process->pid);
	write_count_if(writer, "ppid", process->ppid > 0, (uint64_t)process->ppid);
	write_text(writer, "app", process->app->name);
	write_text(writer, "user", process->entry.user->name);
	write_text(writer, "name", process->name[0] ? process->name : nullptr);
	write_ending(writer, process);
	write_count(writer, "started_at", process->started_at);
	write_count_if(writer, "ended_at", process->state != PROCESS_RUNNING, process->ended_at);
	write_count_if(writer, "container_pid", process->container_pid > 0, (uint64_t)process->container_pid);
	write_text(writer, "cgroup", process->cgroup);
	write_flag(writer, "incomplete", process->incomplete);
	write_open(writer, "memory", '{');
	for (enum level_kind kind = 0; kind < LEVELS; kind++)
		write_level(writer, &process->memory.levels[kind], kind);
	write_close(writer, '}');
	write_count_if(writer, "step", process->stepped, process->step);
	write_heartbeats(writer, process);
	write_held(writer, process);
}

static void write_history(struct writer *writer, const struct history *history)
{
	write_open(writer, "history", '{');
	write_count(writer, "started_at", history->started_at);
	write_count(writer, "interval_ns", history->interval);
	for (size_t kind = 0; kind < LEVELS; kind++) {
		write_open(writer, level_names[kind], '[');
		for (size_t i = 0; i < history->count; i++)
			write_count_if(writer, nullptr, history->points[kind][i], history->points[kind][i] - 1);
		write_close(writer, ']');
	}
	write_close(writer, '}');
}

static void write_thread(struct writer *writer, const struct thread *thread)
{
	char state[] = { thread->state, '\0' };

	write_open(writer, nullptr, '{');
	write_integer(writer, "tid", thread->tid);
	write_text(writer, "name", thread->name[0] ? thread->name : nullptr);
	write_text(writer, "state", state[0] ? state : nullptr);
	write_text(writer, "wchan", thread->wchan[0] ? thread->wchan : nullptr);
	write_open(writer, "open_spans", '[');
	for (size_t i = 0; i < thread_named(thread); i++)
		write_text(writer, nullptr, thread->open[i]);
	write_close(writer, ']');
	write_count(writer, "depth", thread->depth);
	write_count(writer, "unbalanced", thread->unbalanced);
	write_close(writer, '}');
}

void write_process_detail(struct writer *writer, const struct process *process, const struct thread *threads,
                          uint64_t wall_ahead)
{
	const struct recording *recording = roster_find(&process->entry.user->model->recordings, process->entry.id);

	if (recording)
		write_last_spans(writer, recording, wall_ahead);
	write_history(writer, &process->memory.history);
	write_open(writer, "threads", '[');
	for (const struct thread *thread = threads; thread; thread = thread->hh.next)
		write_thread(writer, thread);
	write_close(writer, ']');
}
