/* What a command is, and what it is given. Functions that return an int give an exit status, and have said why
 * unless it is EXIT_SUCCESS. */
#pragma once

#include "client/rpc/rpc.h"

enum {
	EXIT_USAGE = 2,
	EXIT_NO_DAEMON = 3,
	EXIT_FINDING = 4,
};

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_PROMETHEUS,
	FORMATS,
};

#define OPTIONS_MAX 8
#define OPERANDS_ANY INT32_MAX

struct option_spec {
	const char *name;
	const char *value; /* what the help calls its value; NULL if it takes none */
	const char *help;
	char letter;
	const char *const *choices; /* for completion, if the help's word for the value is not enough; NULL ends them */
};

struct ctl;

struct command {
	const char *name; /* one word or two */
	const char *operands, *summary, *description, *examples;
	struct option_spec options[OPTIONS_MAX];
	int operands_min, operands_max;
	bool runs_program; /* the first operand ends the options, and nothing needs to be UTF-8 */
	bool has_prometheus;
	int (*run)(struct ctl *ctl);
};

struct given_option {
	const char *name, *value;
};

struct ctl {
	const struct command *command;
	enum format format;
	struct given_option *options; /* in the order given; a NULL name ends them */
	char **operands;              /* NULL ends them */
	int operand_count;
	struct rpc rpc;
};

/* Ends with NULL. */
extern const struct command *const commands[];

/* The last value of the option, "" if it takes none, or NULL if it was not given. */
const char *ctl_option(const struct ctl *ctl, const char *name);

/* One line on stderr, with control characters escaped. */
PRINTF(1) void ctl_note(const char *format, ...);
PRINTF(1) int ctl_fail(const char *format, ...);
PRINTF(2) int ctl_misused(const struct ctl *ctl, const char *format, ...);

/* Passes on memory that was just allocated, or exits. */
void *must(void *memory);

/* The connection, made if need be. If that fails, it exits. */
struct rpc *ctl_daemon(struct ctl *ctl);
/* The exit status for what an rpc function returned. */
int ctl_status(const struct ctl *ctl, int r);

/* Prints a result for people. */
typedef void describer(const struct ctl *ctl, json_t *result);

/* Prints a result in the chosen format. `describe` may be NULL. */
void ctl_print(const struct ctl *ctl, json_t *result, describer *describe);
/* The same for the result of a call. */
int ctl_request(struct ctl *ctl, const char *method, json_t *params, describer *describe);
