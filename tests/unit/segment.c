/* Segments made by hand. Whatever one holds, it harms only its sender. */
#include "proto/segment.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/support/worker.h"

#define SEALS (F_SEAL_SHRINK | F_SEAL_SEAL)

struct segment {
	int fd;
	union {
		char *bytes;
		struct segment_header *header;
	};
};

static struct segment segment_new(size_t size, int seals)
{
	struct segment segment = { .fd = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING) };

	ck_assert(ftruncate(segment.fd, (off_t)size) == 0 && fcntl(segment.fd, F_ADD_SEALS, seals) == 0);
	segment.bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment.fd, 0);
	ck_assert_ptr_ne(segment.bytes, MAP_FAILED);
	*segment.header = (struct segment_header){ .magic = SEGMENT_MAGIC,
		                                   .version = SEGMENT_VERSION,
		                                   .id = random_next() | 1,
		                                   .created_at = clock_ns(CLOCK_BOOTTIME),
		                                   .used = SEGMENT_HEADER_SIZE,
		                                   .app = "handmade" };
	return segment;
}

/* The record is published by the next call of publish(). */
static void *reserve(struct segment segment, enum record_type type, size_t size)
{
	struct record *record = (struct record *)(void *)(segment.bytes + segment.header->used);

	*record = (struct record){ type, (uint32_t)((size + SEGMENT_ALIGN - 1) / SEGMENT_ALIGN * SEGMENT_ALIGN) };
	return record;
}

static uint32_t publish(struct segment segment, const struct record *record)
{
	return __atomic_fetch_add(&segment.header->used, record->size, __ATOMIC_RELEASE);
}

static struct series_record *add_series(struct segment segment, enum kind kind, const char *name)
{
	struct series_record *series = reserve(segment, RECORD_SERIES, sizeof(*series) + strlen(name) + 2);

	series->key_size = (uint16_t)key_build(series->key, kind, name, strlen(name), &(struct labels){}).size;
	publish(segment, &series->record);
	return series;
}

static void *add_link(struct segment segment, struct series_record *series, enum record_type type, size_t size)
{
	struct chain_link *link = reserve(segment, type, size);

	link->series = (uint32_t)((char *)series - segment.bytes);
	link->older = series->newest;
	__atomic_store_n(&series->newest, publish(segment, &link->record), __ATOMIC_RELEASE);
	return link;
}

static struct cell_record *add_cell(struct segment segment, struct series_record *series)
{
	return add_link(segment, series, RECORD_CELL, sizeof(struct cell_record));
}

static struct cell_record *add_counter(struct segment segment, const char *name, uint64_t total)
{
	struct cell_record *cell = add_cell(segment, add_series(segment, KIND_COUNTER, name));

	count_store(&cell->counter, total);
	return cell;
}

/* A thread inside the span "work", with a heartbeat that soon stalls. */
static void add_thread(struct segment segment)
{
	struct span_name_record *span = reserve(segment, RECORD_SPAN_NAME, SEGMENT_ALIGN);

	span->number = 1;
	span->name_size = (uint32_t)sprintf(span->name, "work");
	publish(segment, &span->record);

	struct thread_record *thread = reserve(segment, RECORD_THREAD, sizeof(*thread));

	*thread = (struct thread_record){ thread->record, .tid = 1, .name = "main", .depth = 1, .open = { 1 } };

	uint32_t offset = publish(segment, &thread->record);
	struct heartbeat_record *heartbeat = reserve(segment, RECORD_HEARTBEAT, SEGMENT_ALIGN);

	*heartbeat = (struct heartbeat_record){ heartbeat->record, HEARTBEAT_BEAT, MILLISECOND, offset, 4 };
	memcpy(heartbeat->name, "loop", 4);
	publish(segment, &heartbeat->record);
}

static void add_finding(struct segment segment)
{
	struct ring_record *findings =
		reserve(segment, RECORD_FINDINGS, sizeof(*findings) + 2 * sizeof(struct finding_slot));

	findings->ring = (struct ring){ .slots = 2, .slot_size = sizeof(struct finding_slot) };
	*(struct finding_slot *)ring_next(&findings->ring) = (struct finding_slot){
		.at = clock_ns(CLOCK_REALTIME), .kind = "custom", .message = "by hand", .details = "{\"index\":3}"
	};
	ring_publish(&findings->ring);
	publish(segment, &findings->record);
}

/* A valid segment with a record of every type. */
static struct segment segment_full(void)
{
	struct segment segment = segment_new(SEGMENT_SIZE_MIN, SEALS);
	struct series_record *timer = add_series(segment, KIND_TIMER, "t");
	struct octave_record *octave = add_link(segment, timer, RECORD_OCTAVE, sizeof(*octave));

	timer_update(&add_cell(segment, timer)->timer, &octave->buckets[timer_bucket(9)], 9);
	add_counter(segment, "c", 5);
	add_cell(segment, add_series(segment, KIND_GAUGE, "g"))->gauge = 2.5;
	add_cell(segment, add_series(segment, KIND_RESOURCE, "r"))->resource.acquired = (pair){ 2, 64 };
	add_thread(segment);
	publish(segment, reserve(segment, RECORD_TYPES + 100, SEGMENT_ALIGN));
	add_finding(segment);
	return segment;
}

/* Whether the daemon took the descriptor. */
static bool hand_over(struct worker worker, int fd)
{
	send_descriptors(worker.connection, SEGMENT_HELLO, &fd, 1);
	return at(receive(worker.connection), "result");
}

static struct worker attach(struct segment segment)
{
	struct worker worker = worker_start(nullptr);

	segment.header->pid = worker.pid;
	ck_assert(hand_over(worker, segment.fd));
	return worker;
}

/* Starts a daemon with one honest client. */
static pid_t start(void)
{
	pid_t daemon = daemon_start("");
	struct segment segment = segment_new(SEGMENT_SIZE_MIN, SEALS);

	strcpy(segment.header->app, "bystander");
	add_counter(segment, "honest", 42);
	attach(segment);
	return daemon;
}

static void assert_unharmed(void)
{
	ck_assert_int_eq(integer_at(ask("dump", "{'all':true,'detail':true}"), "series/app=bystander/total"), 42);
}

START_TEST(a_segment_is_read_during_life_and_after)
{
	pid_t daemon = start();
	struct segment segment = segment_full();
	struct worker worker = attach(segment);
	json_t *dump = ask("dump", "{'app':'handmade'}");

	ck_assert_int_eq(integer_at(dump, "series/name=c/total"), 5);
	ck_assert_int_eq(integer_at(dump, "series/name=t/p50_ns"), 9);
	ck_assert_int_eq(integer_at(dump, "series/name=r/live_bytes"), 64);
	ck_assert(json_number_value(at(dump, "series/name=g/value")) == 2.5);
	WAIT_UNTIL(at(findings_of("stall"), "0") && at(findings_of("custom"), "0"));
	ck_assert_str_eq(string_at(findings_of("stall"), "0/open_spans/0"), "work");
	ck_assert_int_eq(integer_at(findings_of("custom"), "0/index"), 3);

	struct cell_record *late = add_counter(segment, "late", 1);

	ck_assert_int_eq(total_of("late"), 1);
	count_store(&late->counter, 7);
	worker_kill(worker, SIGKILL);
	process_ended(worker.pid);
	ck_assert_int_eq(total_of("late"), 7);
	ck_assert_uint_eq(json_array_size(findings_of("custom")), 1);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

START_TEST(a_segment_sent_twice_is_counted_once)
{
	start();

	struct segment segment = segment_full();
	struct worker worker = attach(segment), heir = worker_start(nullptr);

	hand_over(worker, segment.fd);
	ck_assert_int_eq(total_of("c"), 5);
	worker_exit(worker, 0);
	process_ended(worker.pid);
	hand_over(heir, segment.fd);
	ck_assert_int_eq(total_of("c"), 5);
}
END_TEST

START_TEST(two_containers_that_each_send_as_pid_1_stay_apart)
{
	start();
	for (int i = 1; i <= 2; i++) {
		struct segment segment = segment_new(SEGMENT_SIZE_MIN, SEALS);
		struct worker worker = worker_start(nullptr);

		segment.header->pid = 1;
		add_counter(segment, "c", (uint64_t)i);
		ck_assert(hand_over(worker, segment.fd));
		ck_assert_int_eq(integer_at(ask("dump", "{'pid':%d}", worker.pid), "series/0/total"), i);
	}
	ck_assert_int_eq(total_of("c"), 3);
}
END_TEST

START_TEST(only_a_sealed_memfd_with_a_known_header_is_taken)
{
	pid_t daemon = start();
	struct segment unsealed = segment_new(SEGMENT_SIZE_MIN, 0), newer = segment_full(), foreign = segment_full();
	int file = open("file", O_RDWR | O_CREAT, 0600), ends[2];

	ck_assert(pipe(ends) == 0 && write(file, newer.bytes, SEGMENT_SIZE_MIN) == SEGMENT_SIZE_MIN);
	newer.header->version++;
	foreign.header->magic++;

	const int fds[] = { unsealed.fd,
		            newer.fd,
		            foreign.fd,
		            segment_new(SEGMENT_HEADER_SIZE, SEALS).fd,
		            file,
		            ends[0],
		            open(".", O_RDONLY),
		            open("/dev/zero", O_RDONLY),
		            open(format("/proc/self/fd/%d", segment_full().fd), O_WRONLY),
		            open(format("/proc/self/fd/%d", segment_full().fd), O_PATH) };

	for (size_t i = 0; i < LENGTH(fds); i++)
		ck_assert_msg(!hand_over(worker_start(nullptr), fds[i]), "descriptor %zu was taken", i);
	ck_assert_int_eq(ftruncate(unsealed.fd, 0), 0);

	struct worker empty_handed = worker_start(nullptr);

	send_raw(empty_handed.connection, SEGMENT_HELLO);
	ck_assert_ptr_null(at(receive(empty_handed.connection), "result"));
	ck_assert_int_eq(total_of("c"), -1);
	assert_unharmed();
	daemon_stop(daemon, SIGTERM);
}
END_TEST

START_TEST(descriptors_that_nobody_asked_for_are_let_go)
{
	pid_t daemon = start();
	size_t before = descriptors_of(daemon);
	int fds[200];

	for (size_t i = 0; i < LENGTH(fds); i++)
		fds[i] = STDERR_FILENO;
	for (size_t count = 1; count <= LENGTH(fds); count += 11) {
		struct connection each = connection_open();

		send_descriptors(each, "\n", fds, count);
		/* An ordinary user may have only so many descriptors in flight. */
		call(each, "status", "{}");
		connection_close(each);
	}
	WAIT_UNTIL(descriptors_of(daemon) <= before);
	assert_unharmed();
}
END_TEST

/* A socket whose last close() blocks for an hour, since what it has sent is never read. */
static int lingering_socket(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	static const char filler[64 * KIB];

	ck_assert(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
	ck_assert(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
	ck_assert(connect(fd, (struct sockaddr *)&address, size) == 0);
	while (send(fd, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		continue;
	ck_assert(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 3600 }, sizeof(struct linger)) == 0);
	return fd;
}

START_TEST(a_descriptor_whose_close_blocks_does_not_hold_the_loop)
{
	pid_t daemon = start();
	const char *const lines[] = { SEGMENT_HELLO, "\n" };

	/* It comes alone, and then last of more than the daemon has room for. */
	for (size_t round = 0; round < 2 * LENGTH(lines); round++) {
		struct worker worker = worker_start(nullptr);
		size_t count = round < LENGTH(lines) ? 1 : 200;
		int fds[200];

		for (size_t i = 0; i < count; i++)
			fds[i] = i == count - 1 ? lingering_socket() : STDERR_FILENO;
		process_pause(daemon);
		send_descriptors(worker.connection, lines[round % LENGTH(lines)], fds, count);
		close(fds[count - 1]);
		kill(daemon, SIGCONT);
		assert_unharmed();
		worker_exit(worker, 0);
		assert_unharmed();
	}
}
END_TEST

static void damage(struct segment segment, size_t used)
{
	static const uint32_t edges[] = {
		0, 1, 63, 64, 4096, 65472, 65536, 1U << 30, 1U << 31, 0xffffffc0, 0xffffffff
	};
	size_t offset = SEGMENT_HEADER_SIZE + random_below(random_below(4) ? 2048 : used - SEGMENT_HEADER_SIZE);
	const uint32_t values[] = { edges[random_below(LENGTH(edges))], (uint32_t)random_next(),
		                    (uint32_t)random_below(RECORD_TYPES), (uint32_t)random_below(used) & ~63U };

	if (random_below(10) == 0)
		offset = random_below(sizeof(struct segment_header));
	__atomic_store_n((uint32_t *)(void *)segment.bytes + offset / 4, values[random_below(LENGTH(values))],
	                 __ATOMIC_RELAXED);
}

START_TEST(garbage_harms_only_its_sender)
{
	pid_t daemon = start();

	for (int round = 0; round < 300; round++) {
		struct segment segment = segment_full();
		struct worker worker = worker_start(nullptr);
		size_t used = segment.header->used;

		for (uint64_t count = 1 + random_below(round % 3 ? 8 : 400); count; count--)
			damage(segment, used);
		hand_over(worker, segment.fd);
		ask("dump", "{'detail':true,'by':'process'}");
		worker_kill(worker, SIGKILL);
		close(segment.fd);
	}
	assert_unharmed();
	daemon_stop(daemon, SIGTERM);
}
END_TEST

[[noreturn]] static void damage_and_mend(struct segment segment)
{
	static char whole[SEGMENT_SIZE_MIN];
	size_t used = segment.header->used;

	memcpy(whole, segment.bytes, used);
	for (;;) {
		damage(segment, used);
		memcpy(segment.bytes, whole, used);
	}
}

START_TEST(a_segment_may_change_under_the_reader)
{
	pid_t daemon = start();

	for (int round = 0; round < 30; round++) {
		struct segment segment = segment_full();
		struct worker worker = attach(segment);
		pid_t writer = child_start();

		if (writer == 0)
			damage_and_mend(segment);
		for (int i = 0; i < 20; i++)
			ask("dump", "{'detail':true,'by':'process'}");
		worker_kill(worker, SIGKILL);
		assert_unharmed();
		kill(writer, SIGKILL);
		child_wait(writer);
	}
	daemon_stop(daemon, SIGTERM);
}
END_TEST

[[noreturn]] static void acquire_and_release(struct cell_record *acquirer, struct cell_record *releaser)
{
	for (;;) {
		pair_update(&acquirer->resource.acquired, (pair){ 1, 8 });
		resource_release(&releaser->resource, (pair){ 1, 8 });
	}
}

START_TEST(a_resource_in_motion_never_seems_over_released)
{
	start();

	struct segment segment = segment_new(SEGMENT_SIZE_MIN, SEALS);
	struct series_record *series = add_series(segment, KIND_RESOURCE, "r");
	struct cell_record *older = add_cell(segment, series), *newer = add_cell(segment, series);

	/* A reader in one pass would meet the acquisitions first. */
	if (child_start() == 0)
		acquire_and_release(newer, older);
	attach(segment);
	WAIT_UNTIL(integer_at(ask("dump", "{}"), "series/name=r/released") > 0);
	for (int i = 0; i < 2000; i++)
		ck_assert_int_ge(integer_at(ask("dump", "{'parts':['series']}"), "series/name=r/live"), 0);
	ck_assert_uint_eq(json_array_size(findings_of("over_release")), 0);
}
END_TEST

START_TEST(a_chain_that_loops_is_dropped_and_reported)
{
	start();

	struct segment segment = segment_new(SEGMENT_SIZE_MIN, SEALS);
	struct cell_record *cell = add_counter(segment, "c", 5);
	struct worker worker = attach(segment);

	ask("push", "{'app':'handmade','counters':{'c':100}}");
	ck_assert_int_eq(total_of("c"), 105);
	cell->link.older = (uint32_t)((char *)cell - segment.bytes);
	ck_assert_int_ge(total_of("c"), 100);
	WAIT_UNTIL(at(findings_of("dropped"), format("pid=%d", worker.pid)));
	worker_exit(worker, 0);
	process_ended(worker.pid);
	ck_assert_int_ge(total_of("c"), 100);
}
END_TEST

START_TEST(holes_are_not_made_real)
{
	pid_t daemon = start();
	struct segment segment = segment_new(GIB, SEALS);
	struct stat status;

	/* Each of these chains starts in a page that was never written. */
	for (uint32_t i = 0; i < 512; i++)
		add_series(segment, KIND_COUNTER, format("n%u", i))->newest = (uint32_t)(MIB + i * 64 * KIB);
	segment.header->used = GIB;

	struct worker worker = worker_start(nullptr);

	hand_over(worker, segment.fd);
	assert_unharmed();
	worker_exit(worker, 0);
	assert_unharmed();
	ck_assert_int_eq(fstat(segment.fd, &status), 0);
	ck_assert_int_lt(status.st_blocks * 512, 256 * KIB);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("segment", a_segment_is_read_during_life_and_after, a_segment_sent_twice_is_counted_once,
	                two_containers_that_each_send_as_pid_1_stay_apart,
	                only_a_sealed_memfd_with_a_known_header_is_taken, descriptors_that_nobody_asked_for_are_let_go,
	                a_descriptor_whose_close_blocks_does_not_hold_the_loop, garbage_harms_only_its_sender,
	                a_segment_may_change_under_the_reader, a_resource_in_motion_never_seems_over_released,
	                a_chain_that_loops_is_dropped_and_reported, holes_are_not_made_real);
}
