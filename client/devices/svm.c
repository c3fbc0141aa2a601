/* Ascend device memory. ROOT/svm/task/PID/summary ends in a table with a row per device, memory type and module:
 *
 *   Mem stats(Bytes):
 *   Devid  Mem_type          Module_name  Module_id  Current_alloced_size  Alloced_peak_size  Alloc_cnt  Free_cnt
 *   NA     HOST_MEM          RUNTIME      7          2097152               2097152            1          0
 *   dev0   MEM_DEV_HUGE_HBM  APP          33         1073741824            2147483648         12         4
 */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "client/devices/source.h"

#define TITLE "Mem stats(Bytes):"
#define BLANKS " \t\r\n"
#define WORDS_MIN 8
#define WORDS_MAX 16 /* in case a module's name has blanks */
#define DEVICE_ID_MAX 1023

/* A row's last words. */
enum column {
	MODULE_ID,
	CURRENT,
	PEAK,
	ALLOCATIONS,
	FREES,
	NUMBERS
};

static void *svm_find(const struct options *options)
{
	char *tasks;

	if (asprintf(&tasks, "%s/svm/task", options->driver_root) < 0)
		return nullptr;
	if (access(tasks, F_OK) == 0 || errno == EACCES)
		return tasks;
	free(tasks);
	return nullptr;
}

static bool parse_number(const char *word, uint64_t *ret_number)
{
	*ret_number = strtoull(word, nullptr, 10);
	return *word && !word[strspn(word, "0123456789")] && *ret_number <= INT64_MAX;
}

static bool parse_row(char *line, json_t *tally, pid_t pid)
{
	char *words[WORDS_MAX], *rest;
	uint64_t numbers[NUMBERS], id;
	size_t count = 0;

	for (char *word = strtok_r(line, BLANKS, &rest); word; word = strtok_r(nullptr, BLANKS, &rest)) {
		if (count == WORDS_MAX)
			return false;
		words[count++] = word;
	}
	if (count < WORDS_MIN)
		return count == 0;
	for (size_t i = 0; i < NUMBERS; i++)
		if (!parse_number(words[count - NUMBERS + i], &numbers[i]))
			return false;
	if (strcmp(words[0], "NA") == 0) /* host memory */
		return true;
	if (strncmp(words[0], "dev", 3) != 0 || !parse_number(words[0] + 3, &id) || id > DEVICE_ID_MAX)
		return false;

	char device[16];

	snprintf(device, sizeof(device), "dev%u", (unsigned)id);
	tally_add(tally, pid, device, numbers[CURRENT], numbers[PEAK]);
	return true;
}

static bool parse_table(FILE *file, json_t *tally, pid_t pid)
{
	AUTO(drop_memory) char *line = nullptr;
	size_t capacity = 0;
	bool titled = false, headed = false;

	for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;) {
		if (strstr(line, TITLE))
			titled = true;
		else if (titled && strstr(line, "Devid") && strstr(line, "Free_cnt"))
			headed = true;
		else if (titled && (memchr(line, '\0', (size_t)length) || !parse_row(line, tally, pid)))
			return false;
	}
	return headed && !ferror(file);
}

static void read_task(const char *tasks, pid_t pid, json_t *tally)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%d/summary", tasks, pid);

	FILE *file = fopen(path, "re");

	if (!file) {
		if (errno != ENOENT)
			tally_fail(tally, pid, errno == EACCES || errno == EPERM ? "denied" : "unreadable");
		return;
	}
	tally_process(tally, pid);
	/* Also when it is empty, as it is from a private mount namespace. */
	if (!parse_table(file, tally, pid))
		tally_fail(tally, pid, "unreadable");
	fclose(file);
}

static const char *svm_read(void *state, json_t *tally)
{
	const char *tasks = state;
	DIR *folder = opendir(tasks);
	uint64_t pid;

	if (!folder)
		return strerror(errno);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (parse_number(entry->d_name, &pid) && pid > 0 && pid <= PID_MAX)
			read_task(tasks, (pid_t)pid, tally);
	closedir(folder);
	return nullptr;
}

const struct source svm_source = { .name = "svm", .find = svm_find, .read = svm_read };
