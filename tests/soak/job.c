#include "tests/soak/job.h"

#include <errno.h>
#include <pthread.h>
#include <statd.h>

#define AMOUNT_MAX 1000000

const struct fate_names fates[FATES] = {
	[FATE_HEALTHY] = { "healthy", "" },        [FATE_KILLED] = { "killed", "signaled" },
	[FATE_STOPPED] = { "stopped", "stall" },   [FATE_LEAKING] = { "leaking", "leak" },
	[FATE_STOMPING] = { "stomping", "stomp" },
};

static float weights[2048], activations[2048];
static const statd_tensor frozen = { .data = weights, .size = sizeof(weights), .dtype = STATD_F32 };
static const statd_tensor output = { .data = activations, .size = sizeof(activations), .dtype = STATD_F32 };

static uint64_t random_amount(void)
{
	return 1 + random_below(AMOUNT_MAX);
}

static uint64_t heartbeat_timeout(const struct job *job)
{
	return job->fate == FATE_STOPPED ? SECOND / 20 : PATIENCE_SECONDS * SECOND;
}

static void add_to_all(const struct job *job, uint64_t amount)
{
	statd_span span = statd_span_get("add");

	statd_span_begin(span, amount);
	for (size_t i = 0; i < LENGTH(job->accounts); i++)
		account_add(job->accounts[i], amount);
	statd_span_end(span);
}

/* The test's random numbers are for one thread only. */
static void *add_briefly(void *job)
{
	for (uint64_t amount = 1; amount <= 20; amount++)
		add_to_all(job, amount * amount);
	return nullptr;
}

/* So slowly that the longest job does not wrap its ring, which a restarted daemon would rightly report as a loss. */
static void *add_until_ending(void *job)
{
	while (!((struct job *)job)->ending) {
		add_briefly(job);
		usleep(10 * MILLISECOND_US);
	}
	return nullptr;
}

static pthread_t thread_run(void *(*body)(void *), struct job *job)
{
	pthread_t thread;

	if (pthread_create(&thread, nullptr, body, job) != 0)
		ck_abort_msg("cannot start a thread");
	return thread;
}

static void start_thread(struct job *job)
{
	pthread_join(thread_run(add_briefly, job), nullptr);
}

static void start_child(struct job *job)
{
	uint64_t amount = random_amount();
	pid_t child = child_start();

	if (child == 0) {
		soak->processes++;
		add_to_all(job, amount);
		if (amount % 2)
			_exit(EXIT_SUCCESS);
		exit(EXIT_SUCCESS);
	}
	if (child_wait(child) != 0)
		ck_abort_msg("a forked worker failed");
}

static void run_op(float *written, uint64_t step)
{
	statd_op_begin("matmul");
	written[step % LENGTH(weights)]++;
	statd_op_end(&output, 1);
}

static void use_library(struct job *job, void (*start_helper)(struct job *))
{
	statd_init(fates[job->fate].app);
	soak->processes++;
	soak->notable_processes += job->fate != FATE_HEALTHY;

	statd_heartbeat heartbeat = statd_heartbeat_get("step", heartbeat_timeout(job));
	statd_resource buffer = statd_resource_get("buffer", nullptr, 0);
	pthread_t thread = thread_run(add_until_ending, job);
	uint64_t step = 0;

	statd_resource_acquired(buffer, sizeof(weights));
	statd_watch("weights", &frozen, STATD_FROZEN);
	statd_watch("activations", &output, STATD_STAYS_MAPPED);
	do {
		statd_step(++step);
		statd_heartbeat_beat(heartbeat);
		job->beating = true;
		statd_gauge_set(statd_gauge_get("loss", nullptr), 1.0 / (double)step);
		add_to_all(job, random_amount());
		run_op(activations, step);
		start_helper(job);
		sleep_below(20);
	} while (!job->ending);
	pthread_join(thread, nullptr);
	if (job->fate == FATE_STOMPING)
		run_op(weights, step);
	if (job->fate != FATE_LEAKING)
		statd_resource_released(buffer, sizeof(weights));
}

void job_threads(struct job *job)
{
	use_library(job, start_thread);
}

void job_forks(struct job *job)
{
	use_library(job, start_child);
}

/* A reply covers all that came before it. */
static bool push_one(struct rpc *rpc, const struct job *job)
{
	unsigned number = job->accounts[random_below(LENGTH(job->accounts))];
	uint64_t amount = random_amount();
	json_t *params = account_offer(number, amount);
	bool request = random_below(4) == 0;

	if (!(request ? answered(rpc, rpc_call(rpc, "push", params, nullptr)) : notified(rpc, "push", params)))
		return false;
	ledger->accounts[number].sure += amount;
	for (size_t i = 0; request && i < LENGTH(job->accounts); i++)
		account_raise_floor(job->accounts[i], ledger->accounts[job->accounts[i]].sure);
	return true;
}

void job_json(struct job *job)
{
	struct rpc rpc = {};

	reconnect(&rpc);
	while (!job->ending && push_one(&rpc, job))
		sleep_below(5);
	rpc_close(&rpc);
}

static bool take_step(struct rpc *rpc, struct job *job)
{
	json_int_t timeout = (json_int_t)heartbeat_timeout(job);

	if (!notified(rpc, "heartbeat.beat", json_pack("{s:s,s:I}", "name", "step", "timeout_ns", timeout)))
		return false;
	job->beating = true;
	return notified(rpc, "span.begin", json_pack("{s:s}", "name", "push")) && push_one(rpc, job) &&
	       notified(rpc, "span.end", json_pack("{s:s}", "name", "push")) &&
	       notified(rpc, "watch.sample", json_pack("{s:s,s:s}", "name", "weights", "hash", "9f3c"));
}

void job_tracked_json(struct job *job)
{
	struct rpc rpc = {};

	reconnect(&rpc);
	if (answered(&rpc, rpc_call(&rpc, "hello", json_pack("{s:s}", "app", fates[job->fate].app), nullptr)) &&
	    notified(&rpc, "watch.add", json_pack("{s:s,s:i,s:b}", "name", "weights", "size", 4096, "frozen", true)))
		while (take_step(&rpc, job) && !job->ending)
			sleep_below(10);
	rpc_close(&rpc);
}

/* False if the daemon went away. */
static bool statctl(const char *arguments)
{
	unsigned life = soak->life;
	struct outcome outcome = shell("exec statctl %s", arguments);

	if (outcome.status != 0 && (life_lasts(life) || (outcome.status != 1 && outcome.status != 3)))
		ck_abort_msg("statctl %s ended with %d: %.1500s", arguments, outcome.status, outcome.err);
	return outcome.status == 0;
}

void job_statctl(struct job *job)
{
	static const char *const queries[] = {
		"status",
		"dump",
		"dump --by process --format csv",
		"ps --tree",
		"findings --since 5s",
		"watch list",
		"add scratch 1",
		"reset scratch",
		"forget scratch",
	};
	struct account *account = &ledger->accounts[job->accounts[0]];

	for (; !job->ending; sleep_below(400)) {
		uint64_t amount = random_amount();

		account->offered += amount;
		if (!statctl(format("add ledger %ju account=%u", (uintmax_t)amount, job->accounts[0])))
			return;
		account->sure += amount;
		account_raise_floor(job->accounts[0], account->sure);
		statctl(queries[random_below(LENGTH(queries))]);
	}
}

static void check_event(void *, const char *member, json_t *event)
{
	if (strcmp(member, "traceEvents") == 0 && (!at(event, "ph") || json_number_value(at(event, "dur")) < 0))
		ck_abort_msg("a bad event in the trace: %.1500s", json_dumps(event, 0));
}

/* There may be nothing to stop or save: each recorded process may have ended, or not yet begun. */
static bool profile_call(struct rpc *rpc, const char *method, json_t *params)
{
	int r = rpc_walk(rpc, method, params, check_event, nullptr);

	soak->traces += r == 0 && strcmp(method, "profile.save") == 0;
	return (r == -EREMOTEIO && rpc->code == RPC_STATE) || answered(rpc, r);
}

void job_profile(struct job *)
{
	static const char *const methods[] = { "profile.summary", "profile.save", "profile.stop", "profile.clear" };
	struct rpc rpc = {};

	reconnect(&rpc);

	bool up = profile_call(&rpc, "profile.start", json_pack("{s:b}", "flight", (int)random_below(2)));

	for (size_t i = 0; up && i < LENGTH(methods); i++) {
		sleep_below(300);
		up = profile_call(&rpc, methods[i], json_object());
	}
	rpc_close(&rpc);
}
