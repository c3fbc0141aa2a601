/* Gathers what is kept of a process that has ended. */
#include "daemon/input/segment.h"
#include "daemon/manager.h"
#include "daemon/model/finding.h"
#include "daemon/output/journal.h"
#include "daemon/output/report.h"
#include "proto/text.h"

#define BLAMED_MAX 16 /* watches that a finding names; these keep their history */
#define UNBLAMED_MAX 256

struct gathering {
	char blamed[BLAMED_MAX][NAME_BYTES_MAX + 1];
	size_t blamed_count, unblamed_count;
	struct buffer watches;
};

static bool is_blamed(const struct gathering *gathering, const char *name)
{
	for (size_t i = 0; i < gathering->blamed_count; i++)
		if (strcmp(gathering->blamed[i], name) == 0)
			return true;
	return false;
}

/* The earliest findings are nearest to the cause. */
static void find_blamed(struct gathering *gathering, const struct process *process)
{
	const struct finding *finding = process->notable ? process->entry.user->findings : nullptr;

	for (; finding && gathering->blamed_count < BLAMED_MAX; finding = finding->next) {
		const char *name = finding->texts[FINDING_NAME];

		if (finding->process == process->entry.id && name && !is_blamed(gathering, name))
			text_copy(gathering->blamed[gathering->blamed_count++], NAME_BYTES_MAX + 1, name, SIZE_MAX);
	}
}

static void gather(struct gathering *gathering, const struct watch_view *view, const struct watch_history *history)
{
	bool blamed = is_blamed(gathering, view->name);

	if (blamed || gathering->unblamed_count++ < UNBLAMED_MAX)
		report_put_watch(&gathering->watches, view, blamed ? history : nullptr);
}

static void gather_segment(struct gathering *gathering, struct segment *segment)
{
	struct watch_history history;
	struct watch_view view;

	for (size_t i = 0; i < segment->watches.count; i++) {
		if (!segment_read_watch(segment, i, &view))
			continue;
		if (is_blamed(gathering, view.name))
			segment_read_history(segment, i, &history);
		gather(gathering, &view, &history);
	}
}

void manager_report(struct process *process, const struct thread *threads, uint64_t wall_ahead)
{
	struct gathering gathering = {};
	struct watch_view view;

	if (process->state != PROCESS_UNTRACKED)
		journal_exit(process);
	find_blamed(&gathering, process);
	for (const struct watch *watch = process->watches; watch; watch = watch->hh.next) {
		watch_view(watch, &view);
		gather(&gathering, &view, watch->history);
	}
	for (const struct source *source = process->sources; source; source = source->next)
		if (source->segment && !source->retired)
			gather_segment(&gathering, source->segment);
	(void)report_compose(process, threads, &gathering.watches, wall_ahead);
}
