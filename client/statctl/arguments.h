/* The command line, and the values that people type on it. */
#pragma once

#include "client/statctl/ctl.h"

/* What every command takes. A NULL name ends them. */
extern const struct option_spec common_options[OPTIONS_MAX];
extern const char *const format_names[FORMATS];

/* How many of the formats it has. */
static inline size_t command_formats(const struct command *command)
{
	return command && command->has_prometheus ? FORMATS : FORMAT_PROMETHEUS;
}

/* How many of the words a command's name takes up: 0 if they are not its name. */
int words_of_name(const char *name, const char *const *words);
/* The index of the text, in either case, among choices that end with NULL; or -1. */
int choice_find(const char *const *choices, const char *text);

/* Fills in the command, if one is named, with its options and operands. */
int arguments_parse(struct ctl *ctl, int argc, char **argv);
/* Holds them against what the command takes, and sets the format. */
int arguments_check(struct ctl *ctl);

/* `what` names the value in the error. */
int argument_count(const struct ctl *ctl, const char *what, const char *text, json_int_t *ret_count);
int argument_pid(const struct ctl *ctl, const char *text, json_int_t *ret_pid);
int argument_duration(const struct ctl *ctl, const char *text, json_int_t *ret_ns);
/* Also reads nan and inf. */
int argument_number(const struct ctl *ctl, const char *text, double *ret_number);

// clang-format off
#define OPTION_APP { "app", "APP", "Only this app", 0, nullptr }
#define OPTION_PID { "pid", "PID", "Only this process", 0, nullptr }
#define OPTION_USER { "user", "USER", "Only this user, by name or number", 0, nullptr }
#define OPTION_ALL { "all", nullptr, "Ended processes too", 'a', nullptr }
// clang-format on

/* Turns those options and --by, as far as they were given, into parameters. `pattern` may be NULL. */
int argument_selection(const struct ctl *ctl, const char *pattern, json_t **ret_params);

/* All of a command whose one operand is a pid, and which has nothing to tell people. */
int request_for_pid(struct ctl *ctl, const char *method);
