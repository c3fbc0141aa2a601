#include "client/lib/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "client/lib/ending.h"
#include "client/lib/keeper.h"
#include "client/lib/link.h"
#include "client/lib/memory.h"
#include "client/lib/orders.h"
#include "client/lib/profile.h"
#include "client/lib/records.h"
#include "client/lib/settings.h"
#include "client/lib/thread.h"

#define VISIT_INTERVAL (10 * MILLISECOND)
#define DAEMONIZING_TIME SECOND /* from a fork to the exit of its parent */

static struct process not_set_up;
struct process *process = &not_set_up;

static struct settings settings;
static struct segment *latest_segment; /* of this process or, after a fork, of an ancestor */
static struct ending ending;
static uint64_t forked_at;
static pthread_key_t thread_end;

[[gnu::tls_model("initial-exec")]] static thread_local struct {
	bool inside;
	int saved_errno, cancel_state;
} caller;

static void before_fork(void)
{
	keeper_await_start();
	if (process_lock() < 0)
		return;
	forked_at = clock_ns(CLOCK_MONOTONIC_COARSE);
	records_bequeath(process->segment);
	thread_prepare_fork(process->segment);
	process_unlock();
}

/* The kernel has zeroed the page and the slots already. Emulators and some sandboxes have not. */
static void after_fork_in_child(void)
{
	*process = (struct process){ .introduced = true };
	statd_thread_slots = &table_empty;
}

static void at_thread_end(void *)
{
	if (process_lock() < 0)
		return;
	profile_farewell(true);
	thread_leave(process->segment);
	process_unlock();
}

static void at_exit(int status, void *)
{
	if (process_lock() < 0)
		return;
	process->exiting = true;
	ending = (struct ending){ .status = status };
	if (process->segment) {
		profile_farewell(false);
		ending_measure(&ending);
		/* The daemon sees for itself whether a fork lives on. But that may end before the daemon looks. */
		if (!ending.has_children || clock_ns(CLOCK_MONOTONIC_COARSE) - forked_at > DAEMONIZING_TIME)
			records_revoke_bequests(process->segment);
		for (struct segment *segment = process->segment; segment; segment = segment->older) {
			ending_mark(&ending, segment);
			/* The daemon may have only a copy, from before the mark. */
			if (segment != process->segment)
				descriptor_close(&segment->socket);
		}
		process_tend(true);
	}
	process_unlock();
}

static void set_up(void)
{
	struct process *page = pages_new(sizeof(*page), FORK_WIPES);

	if (!page || pthread_key_create(&thread_end, at_thread_end) != 0)
		return;
	page->introduced = true;
	process = page;
	keeper_set_up();
	pthread_atfork(before_fork, nullptr, after_fork_in_child);
	on_exit(at_exit, nullptr);
}

static void set_up_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	pthread_once(&once, set_up);
	errno = saved_errno;
}

/* Threads end, and the keeper runs, in this code after any dlclose(), also of a plugin that links libstatd.a. */
static void stay_loaded(void)
{
	struct link_map *object = nullptr;
	Dl_info found;

	if (!dladdr1(&not_set_up, &found, (void **)&object, RTLD_DL_LINKMAP) || !object->l_name[0])
		return;

	/* Naming dlopen() here would make the linker warn of every static program. */
	typeof(dlopen) *reopen = dlsym(RTLD_DEFAULT, "dlopen");

	if (reopen)
		reopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* Registered this early, our handlers run before the program's in a fork child, and after them at exit. */
[[gnu::constructor]] static void at_load(void)
{
	int saved_errno = errno;

	stay_loaded();
	errno = saved_errno;
	set_up_once();
}

static void introduce_raw_child(void)
{
	process->introduced = process->raw = true;
	for (struct entry *entry = names_resources(); entry; entry = entry->older_resource)
		entry->inheritance = COUNT_MAX;
	thread_leave(nullptr);
}

int process_lock(void)
{
	/* A signal handler may call exit() or fork() while this thread is in here. */
	if (caller.inside)
		return -EDEADLK;
	caller.inside = true;
	set_up_once();
	if (process == &not_set_up) {
		caller.inside = false;
		return -ENOMEM;
	}
	caller.saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
	pthread_mutex_lock(&process->lock);
	if (!process->introduced)
		introduce_raw_child();
	return 0;
}

void process_unlock(void)
{
	pthread_mutex_unlock(&process->lock);
	errno = caller.saved_errno;
	caller.inside = false;
	pthread_setcancelstate(caller.cancel_state, nullptr);
}

static void segment_install(struct segment *segment)
{
	segment->older = process->segment;
	if (segment->older)
		segment->older->newer = segment;
	if (process->exiting)
		ending_mark(&ending, segment);
	latest_segment = segment;
	__atomic_store_n(&process->segment, segment, __ATOMIC_RELEASE);
}

static int attach(void)
{
	struct segment *segment;

	for (segment = latest_segment; segment; segment = segment->older) {
		descriptor_close(&segment->file);
		descriptor_close(&segment->socket);
	}
	settings_load(&settings);

	/* Where no file is to be had, the program can still read its figures back, and we try again later. */
	int r = segment_new(settings.app, &segment) == 0 ? 0 : segment_new_private(settings.app, &segment);

	if (r < 0)
		return r;
	segment_install(segment);
	profile_switch(settings.profile ? PROFILING_ON : PROFILING_PROVISIONAL);
	return 0;
}

/* A segment without its file can neither grow nor be sent, so the process carries on in a new one. */
static int replace_segment(void)
{
	struct segment *old = process->segment, *segment;
	int r = segment_new(settings.app, &segment);

	if (r < 0)
		return r;
	segment_install(segment);
	threads_evict(old);
	profile_switch(process->profiling);
	records_take_over(segment);
	return 0;
}

static bool connect_segment(struct segment *segment)
{
	if (link_connect(segment, &settings.addresses) < 0)
		return false;
	if (segment == process->segment && !descriptor_check(&segment->file) && replace_segment() < 0) {
		descriptor_close(&segment->socket);
		return false;
	}
	return link_hand_over(segment) == 0;
}

bool process_tend(bool reconnect)
{
	struct segment *segment = process->segment;
	bool connected = true;

	/* The daemon takes the last to arrive for the newest. */
	while (segment->older)
		segment = segment->older;
	for (; segment; segment = segment->newer) {
		connected &= link_check(segment) || (reconnect && connect_segment(segment));
		orders_heed(segment);
	}
	/* An order to record is written before the welcome. */
	if (process->profiling == PROFILING_PROVISIONAL && (process->segment->welcomed || (reconnect && !connected)))
		profile_switch(PROFILING_OFF);
	return connected;
}

static bool visit_is_due(void)
{
	return clock_ns(CLOCK_MONOTONIC_COARSE) >= count_load(&process->next_visit);
}

/* Returns whether the caller is to start the keeper. */
static bool visit(void)
{
	bool start = !process_is_kept() && !settings.no_thread && !process->raw && !process->exiting;

	process_tend(true);
	count_store(&process->next_visit, clock_ns(CLOCK_MONOTONIC_COARSE) + VISIT_INTERVAL);
	if (start)
		__atomic_store_n(&process->kept, true, __ATOMIC_RELAXED);
	return start;
}

static int run_work(int (*work)(struct segment *segment, void *context), void *context)
{
	int r = work(process->segment, context);

	if (r == -ESTALE) {
		r = replace_segment();
		if (r == 0)
			r = work(process->segment, context);
	}
	if (r == -ENOMEM || r == -EFBIG || r == -ENOSPC || r == -EAGAIN || r == -EMFILE)
		count_update(&segment_header(&process->segment->map)->lost, 1);
	return r;
}

int process_run(int (*work)(struct segment *segment, void *context), void *context)
{
	int saved_errno = errno, r = process_lock();

	if (r < 0)
		return r;

	const struct segment *segment_before = process->segment;
	const struct thread *thread_before = this_thread;
	bool start_keeper = false;

	if (!process->segment)
		r = attach();
	if (r == 0) {
		r = run_work(work, context);
		if (process->segment != segment_before || (!process_is_kept() && visit_is_due()))
			start_keeper = visit();
	}
	process_unlock();

	/* These two may call malloc(), which may call us. */
	if (this_thread != thread_before)
		pthread_setspecific(thread_end, this_thread);
	if (start_keeper && keeper_start() < 0)
		__atomic_store_n(&process->kept, false, __ATOMIC_RELAXED);
	errno = saved_errno;
	return r;
}

static int do_nothing(struct segment *, void *)
{
	return 0;
}

void process_visit_slowly(void)
{
	if (visit_is_due() && process_run(do_nothing, nullptr) == 0 && !process_is_kept())
		orders_obey();
}

static int name_app(const char *app)
{
	int r = name_check(app, strlen(app));

	if (r < 0)
		return r;
	if (process->segment)
		return strcmp(app, settings.app) == 0 ? 0 : -EALREADY;
	memcpy(settings.app, app, strlen(app) + 1);
	settings.app_given = true;
	return 0;
}

int statd_init(const char *app)
{
	int r = app ? process_lock() : 0;

	if (app && r == 0) {
		r = name_app(app);
		process_unlock();
	}
	return r < 0 ? r : process_run(do_nothing, nullptr);
}
