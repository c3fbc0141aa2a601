/* A queue worker that counts what it does. In each worker process, producers fill message buffers and consumers verify
 * their checksums. A worker leaves after its batch, and another takes its place until the time is up. */
#include <errno.h>
#include <getopt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <statd.h>
#include <statd/acl.h>
#include <statd/entity.h>
#include <statd/queue.h>

#define QUEUE_LENGTH 64
#define PAIRS_MAX 64
#define MESSAGE_BYTES_MAX 16384
#define LEAK_EVERY 100

static const char usage[] = "Usage: worker [OPTION]...\n"
			    "  --processes N  workers at a time (2)\n"
			    "  --pairs N      producer and consumer threads in each, at most 64 (2)\n"
			    "  --messages N   for each producer to send (10000)\n"
			    "  --seconds N    replace workers that finish for this long (0)\n"
			    "  --leak         forget to free one message in 100\n";

static struct {
	unsigned processes, pairs, messages, seconds;
	bool leak;
} options = { .processes = 2, .pairs = 2, .messages = 10000 };

struct message {
	uint64_t id, sent_at;
	uint32_t size, checksum;
	unsigned char bytes[];
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t not_empty, not_full;
	struct message *messages[QUEUE_LENGTH];
	uint64_t put, taken;
	statd_entity in, out;
	statd_gauge depth;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER,
	    .not_empty = PTHREAD_COND_INITIALIZER,
	    .not_full = PTHREAD_COND_INITIALIZER };

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

[[noreturn]] static void fail(const char *what, int error)
{
	fprintf(stderr, "worker: %s: %s\n", what, strerror(error));
	exit(EXIT_FAILURE);
}

/* Adler-32 */
static uint32_t checksum(const struct message *message)
{
	uint64_t low = 1, high = 0;

	for (uint32_t i = 0; i < message->size; i++) {
		low += message->bytes[i];
		high += low;
	}
	return (uint32_t)(high % 65521 << 16 | low % 65521);
}

static struct message *message_new(uint64_t id)
{
	STATD_SCOPE(STATD_QUEUE_SPAN(alloc_mbuf), id);
	uint32_t size = 1 + (uint32_t)(id * 7919 % MESSAGE_BYTES_MAX);

	statd_resource_acquiring(STATD_ACL(create_destroy_mbuf));

	struct message *message = malloc(sizeof(*message) + size);

	if (!message)
		fail("cannot allocate a message", errno);
	statd_resource_acquired(STATD_ACL(create_destroy_mbuf), size);
	statd_counter_add(STATD_QUEUE_COUNTER(mbuf_alloc), 1);
	statd_counter_add(STATD_QUEUE_COUNTER(mbuf_alloc_bytes), size);

	*message = (struct message){ .id = id, .size = size };
	for (uint32_t i = 0; i < size; i++)
		message->bytes[i] = (unsigned char)(id + i);
	message->checksum = checksum(message);
	return message;
}

static void message_free(struct message *message)
{
	uint32_t size = message->size;

	statd_resource_releasing(STATD_ACL(create_destroy_mbuf));
	free(message);
	statd_resource_released(STATD_ACL(create_destroy_mbuf), size);
	statd_counter_add(STATD_QUEUE_COUNTER(mbuf_free), 1);
	statd_counter_add(STATD_QUEUE_COUNTER(mbuf_free_bytes), size);
}

static void queue_put(struct message *message)
{
	STATD_SCOPE(STATD_QUEUE_SPAN(enqueue_data), message->id);

	pthread_mutex_lock(&queue.lock);
	while (queue.put - queue.taken == QUEUE_LENGTH) {
		statd_counter_add(STATD_QUEUE_COUNTER(data_enqueue_full), 1);
		pthread_cond_wait(&queue.not_full, &queue.lock);
	}
	message->sent_at = now();
	queue.messages[queue.put++ % QUEUE_LENGTH] = message;
	statd_gauge_add(queue.depth, 1);
	pthread_cond_signal(&queue.not_empty);
	pthread_mutex_unlock(&queue.lock);
	statd_counter_add(STATD_QUEUE_COUNTER(data_enqueue_ok), 1);
	statd_counter_add(queue.in.enqueue_ok, 1);
}

static struct message *queue_take(void)
{
	pthread_mutex_lock(&queue.lock);
	while (queue.put == queue.taken) {
		statd_counter_add(queue.out.dequeue_empty, 1);
		pthread_cond_wait(&queue.not_empty, &queue.lock);
	}

	struct message *message = queue.messages[queue.taken++ % QUEUE_LENGTH];

	statd_gauge_add(queue.depth, -1);
	pthread_cond_signal(&queue.not_full);
	pthread_mutex_unlock(&queue.lock);
	statd_counter_add(STATD_QUEUE_COUNTER(data_dequeue), 1);
	statd_counter_add(queue.out.dequeue_ok, 1);
	return message;
}

static void *produce(void *argument)
{
	unsigned number = *(const unsigned *)argument;
	statd_heartbeat heartbeat = statd_queue_heartbeat(number);

	prctl(PR_SET_NAME, "producer");
	for (uint64_t i = 0; i < options.messages; i++) {
		uint64_t id = i * options.pairs + number;
		STATD_SCOPE(STATD_QUEUE_SPAN(hccl_trans_data), id);

		statd_heartbeat_beat(heartbeat);
		queue_put(message_new(id));
	}
	statd_heartbeat_idle(heartbeat);
	return nullptr;
}

static void *consume(void *unused)
{
	statd_span verify = statd_span_get("verify");

	prctl(PR_SET_NAME, "consumer");
	for (unsigned i = 0; i < options.messages; i++) {
		struct message *message = queue_take();
		uint64_t began = now();
		STATD_SCOPE(verify, message->id);

		statd_timer_observe(STATD_QUEUE_TIMER(schedule_delay), began - message->sent_at);
		if (checksum(message) != message->checksum)
			statd_report("corrupt", "work", "verify", "A message changed on its way through the queue.");
		if (!options.leak || message->id % LEAK_EVERY)
			message_free(message);
		statd_timer_observe(STATD_QUEUE_TIMER(process_cost), now() - began);
	}
	return unused;
}

static void work(uint64_t batch)
{
	pthread_t producers[PAIRS_MAX], consumers[PAIRS_MAX];
	unsigned numbers[PAIRS_MAX], pairs = options.pairs;

	statd_step(batch);
	for (unsigned i = 0; i < pairs; i++) {
		numbers[i] = i;

		int error = pthread_create(&producers[i], nullptr, produce, &numbers[i]);

		if (!error)
			error = pthread_create(&consumers[i], nullptr, consume, nullptr);
		if (error)
			fail("cannot start a thread", error);
	}
	for (unsigned i = 0; i < pairs; i++) {
		pthread_join(producers[i], nullptr);
		pthread_join(consumers[i], nullptr);
	}
}

static void worker_start(uint64_t batch)
{
	pid_t pid = fork();

	if (pid < 0)
		fail("cannot start a worker", errno);
	if (pid == 0) {
		work(batch);
		exit(EXIT_SUCCESS);
	}
}

static unsigned parse_number(const char *option, const char *text, unsigned min, unsigned max)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (end == text || *end || number < min || number > max) {
		fprintf(stderr, "worker: --%s takes a whole number from %u to %u\n", option, min, max);
		exit(2);
	}
	return (unsigned)number;
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "processes", required_argument, nullptr, 'p' },
		{ "pairs", required_argument, nullptr, 't' },
		{ "messages", required_argument, nullptr, 'm' },
		{ "seconds", required_argument, nullptr, 's' },
		{ "leak", no_argument, nullptr, 'l' },
		{ "help", no_argument, nullptr, 'h' },
		{},
	};
	int option;

	while ((option = getopt_long(argc, argv, "", known, nullptr)) != -1 && option != '?') {
		if (option == 'p')
			options.processes = parse_number("processes", optarg, 1, 1000);
		if (option == 't')
			options.pairs = parse_number("pairs", optarg, 1, PAIRS_MAX);
		if (option == 'm')
			options.messages = parse_number("messages", optarg, 1, 1000000000);
		if (option == 's')
			options.seconds = parse_number("seconds", optarg, 0, 1000000000);
		if (option == 'l')
			options.leak = true;
		if (option == 'h')
			exit(fputs(usage, stdout) < 0);
	}
	if (option == '?' || optind < argc) {
		fputs(usage, stderr);
		exit(2);
	}
}

int main(int argc, char **argv)
{
	uint64_t batches = 0, failures = 0;
	int status;

	parse_options(argc, argv);

	/* Handles survive fork(), and each worker's figures start from zero. */
	queue.in = statd_entity_get("work", STATD_ENTITY_DST);
	queue.out = statd_entity_get("work", STATD_ENTITY_SRC);
	queue.depth = statd_gauge_get("queue.depth", (const char *const[]){ "entity", "work", nullptr });

	uint64_t end = now() + options.seconds * UINT64_C(1000000000);

	while (batches < options.processes)
		worker_start(batches++);
	while (wait(&status) > 0) {
		failures += status != 0;
		if (!failures && now() < end)
			worker_start(batches++);
	}
	if (failures)
		fprintf(stderr, "worker: %llu of %llu workers failed\n", (unsigned long long)failures,
		        (unsigned long long)batches);
	else
		printf("%llu workers moved %llu messages.\n", (unsigned long long)batches,
		       (unsigned long long)batches * options.pairs * options.messages);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
