/* Follows process trees: a child of a process with `tree` set is tracked, and has it set too. */
#include <errno.h>

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/model/conclude.h"

bool identity_belongs_to(const struct procfs_identity *identity, uid_t uid)
{
	return identity->uid == uid || identity->real_uid == uid;
}

static struct tracker *tree_member(const struct sampler *sampler, pid_t pid)
{
	struct tracker *tracker = tracker_next(sampler->manager, pid, nullptr);

	while (tracker && (!tracker->process->tree || tracker->process->state != PROCESS_RUNNING))
		tracker = tracker_next(sampler->manager, pid, tracker);
	return tracker;
}

static void adopt(void *context, pid_t pid, pid_t ppid)
{
	struct sampler *sampler = context;
	const struct tracker *parent = tree_member(sampler, ppid);
	AUTO(drop_candidate) struct candidate candidate = { .pid = pid, .pidfd = -1 };

	if (!parent || pid == getpid() || tree_member(sampler, pid) || candidate_identify(&candidate, UINT64_MAX) < 0 ||
	    !candidate.identity.start_ticks || candidate.identity.zombie)
		return;

	const struct process *above = parent->process;
	struct tracker *child;

	candidate.user = identity_belongs_to(&candidate.identity, above->entry.user->uid)
	                         ? above->entry.user
	                         : user_get(&sampler->manager->model, candidate.identity.uid);

	bool same_app = above->tree_app && candidate.user == above->entry.user;
	int r = candidate.user
	                ? tracker_get(sampler->manager, &candidate, same_app ? above->app->name : nullptr, &child)
	                : -ENOMEM;

	if (r == -EDQUOT)
		conclude_refused(candidate.user, nullptr, 1);
	if (r < 0)
		return;
	child->process->tree = true;
	child->process->tree_app = same_app;
	child->records_tree = parent->records_tree && candidate.user == above->entry.user;
	process_touch(child->process);
	profile_greet(child);
}

static int scan_all(struct sampler *sampler)
{
	int r = sampler->scanner ? 0 : procfs_scanner_new(&sampler->scanner);

	return r < 0 ? r : procfs_list(adopt, sampler);
}

int tree_track(struct tracker *root)
{
	root->process->tree = true;
	process_touch(root->process);
	return scan_all(root->manager->sampler);
}

void tree_scan(struct sampler *sampler)
{
	if (sampler->scanner)
		procfs_scan(sampler->scanner, adopt, sampler);
	else
		scan_all(sampler);
}

static bool descends_from(const struct sampler *sampler, const struct process *process, const struct process *root)
{
	for (size_t depth = 0; depth < sampler->manager->model.processes.entries.count; depth++) {
		const struct tracker *parent = tree_member(sampler, process->ppid);

		if (!parent || parent->process == root)
			return parent;
		process = parent->process;
	}
	return false;
}

void tree_untrack(struct tracker *root)
{
	const struct sampler *sampler = root->manager->sampler;
	const struct list *processes = &root->manager->model.processes.entries;
	AUTO(list_free) struct list members = {};

	for (size_t i = 0; i < processes->count; i++) {
		struct process *process = processes->items[i];

		if (process->tree && process->state == PROCESS_RUNNING &&
		    descends_from(sampler, process, root->process))
			(void)list_append(&members, process);
	}
	for (size_t i = 0; i < members.count; i++) {
		struct process *process = members.items[i];

		process->tree = process->tracker->records_tree = false;
		process_touch(process);
		if (!process->sources && process->entry.user == root->process->entry.user)
			tracker_end(process->tracker, PROCESS_UNTRACKED);
	}
	root->process->tree = root->records_tree = false;
	process_touch(root->process);
}
