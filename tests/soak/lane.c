#include "tests/soak/lane.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/soak/job.h"

static const struct lane {
	const char *name;
	void (*work)(struct job *job);
	unsigned milliseconds; /* a job works for less than this */
	enum fate worst;       /* of the fates that its jobs can have */
	bool returns;          /* a job attaches to the next daemon, and has no child that could end unseen */
} lanes[] = {
	{ "a long job with threads", job_threads, 60000, FATE_STOMPING, true },
	{ "a job with threads", job_threads, 3000, FATE_STOMPING, true },
	{ "a brief job with threads", job_threads, 100, FATE_STOMPING, false },
	{ "a job that forks", job_forks, 100, FATE_STOMPING, false },
	{ "a JSON client", job_json, 1000, FATE_STOPPED, false },
	{ "a tracked JSON client", job_tracked_json, 1000, FATE_STOPPED, false },
	{ "statctl", job_statctl, 3000, FATE_HEALTHY, false },
	{ "the profiler", job_profile, 10000, FATE_HEALTHY, false },
};

static pid_t runners[LENGTH(lanes)];
static const struct lane *lane;
static struct job *job;

static void work(void)
{
	lane->work(job);
}

static bool has_finding(pid_t pid)
{
	AUTO(drop_json) json_t *result = nullptr;
	struct rpc rpc = {};

	reconnect(&rpc);
	rpc_call(&rpc, "dump", json_pack("{s:i,s:[s]}", "pid", pid, "parts", "findings"), &result);
	rpc_close(&rpc);

	json_t *finding;
	size_t i;

	json_array_foreach(at(result, "findings"), i, finding)
		if (strcmp(string_at(finding, "kind"), fates[job->fate].finding) == 0) {
			soak->faults_found++;
			return true;
		}
	return false;
}

/* Returns the life of a daemon that is known to hold the job's segment. */
static unsigned await_return(void)
{
	WAIT_UNTIL(soak->life % 2);

	unsigned life = soak->life, number = job->accounts[0];
	uint64_t offered = ledger->accounts[number].offered;

	WAIT_UNTIL(ledger_read()[number] > offered);
	return life;
}

/* A job that has a heartbeat stays stopped until the daemon has noticed. */
static void stop_for_a_while(pid_t pid, unsigned life)
{
	bool beating = job->beating;

	kill(pid, SIGSTOP);
	sleep_below(100);
	WAIT_UNTIL(!beating || !life_lasts(life) || has_finding(pid));
	kill(pid, SIGCONT);
	soak->jobs_stopped++;
}

/* The lane inherits the children of a killed job, which die with it. */
static void reap(pid_t pid)
{
	int status = child_wait(pid);

	if (status != 0 && !(job->fate == FATE_KILLED && status == 128 + SIGKILL))
		ck_abort_msg("%s ended with %d", lane->name, status);
	while (wait(nullptr) > 0)
		continue;
}

/* While one daemon lives, only an addition that a SIGKILL cut short is in doubt. If that daemon has died, so is all
 * that it had neither shown nor acknowledged. What is shown now is what later jobs add to. */
static void settle(unsigned life)
{
	const uint64_t *totals = ledger_read();
	bool exact = life_lasts(life);

	for (size_t i = 0; i < LENGTH(job->accounts); i++) {
		struct account *account = &ledger->accounts[job->accounts[i]];
		uint64_t total = totals[job->accounts[i]];

		if (exact && total < account->sure)
			ck_abort_msg("account %u, of %s with the fate '%s', shows %ju, but %ju were added",
			             job->accounts[i], lane->name, fates[job->fate].app, (uintmax_t)total,
			             (uintmax_t)account->sure);
		account->sure = account->offered = total;
	}
	soak->jobs++;
	soak->exact_jobs += exact;
}

static void rest(uint64_t milliseconds)
{
	for (uint64_t slice; milliseconds && !soak->stopping; milliseconds -= slice) {
		slice = least(milliseconds, 200);
		usleep((useconds_t)slice * MILLISECOND_US);
	}
}

static void run_job(void)
{
	job->fate = random_below(2) ? FATE_HEALTHY : (enum fate)random_below(lane->worst + 1);
	job->beating = job->ending = false;

	unsigned life = soak->life;
	pid_t pid = child_run(work);

	rest(random_below(lane->milliseconds));
	if (lane->returns && !life_lasts(life))
		life = await_return();
	if (job->fate == FATE_STOPPED)
		stop_for_a_while(pid, life);
	if (job->fate == FATE_KILLED)
		soak->jobs_killed += kill(pid, SIGKILL) == 0;
	job->ending = true;
	reap(pid);
	settle(life);
	if (job->fate >= FATE_LEAKING)
		WAIT_UNTIL(!life_lasts(life) || has_finding(pid));
}

static void run_lane(void)
{
	ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	while (!soak->stopping)
		run_job();
}

void lanes_start(void)
{
	for (size_t i = 0; i < LENGTH(lanes); i++) {
		lane = &lanes[i];
		job = shared_memory(sizeof(*job));
		job->accounts[0] = account_open(lane->name, KIND_COUNTER);
		job->accounts[1] = account_open(lane->name, KIND_TIMER);
		job->accounts[2] = account_open(lane->name, KIND_RESOURCE);
		runners[i] = child_run(run_lane);
	}
}

void lanes_assert_running(void)
{
	for (size_t i = 0; i < LENGTH(lanes); i++)
		child_assert_running(runners[i]);
}

void lanes_stop(void)
{
	soak->stopping = true;
	for (size_t i = 0; i < LENGTH(lanes); i++)
		ck_assert_int_eq(child_wait(runners[i]), 0);
}
