/* Completion, by pressing Tab in the real shells. */
#include <string.h>

#include "tests/statctl/lines.h"

static void assert_completes(const char *typed, const char *line)
{
	pane_keys(format("C-u '%s' Tab", typed));
	pane_await(format("ready> %s\n", line));
}

static void check_shell(void)
{
	daemon_start("");

	pid_t pid = worker_start("my $(touch expanded)").pid;

	output("mkdir tensors && touch trace.json");
	pane_await("ready>");
	assert_completes("statctl prof", "statctl profile");
	assert_completes("statctl --json watch hi", "statctl --json watch history");
	assert_completes("statctl profile start --fl", "statctl profile start --flight");
	assert_completes("statctl dump --format p", "statctl dump --format prometheus");
	assert_completes("statctl dump --by=p", "statctl dump --by=process");
	assert_completes("statctl top --sort h", "statctl top --sort heartbeat");
	assert_completes("statctl report ", format("statctl report %d", pid));
	assert_completes("statctl ps --app m", "statctl ps --app my\\ \\$\\(touch\\ expanded\\)");
	assert_completes("statctl profile save -o tra", "statctl profile save -o trace.json");
	assert_completes("statctl watch ops 1 --from a::b --full-content t",
	                 "statctl watch ops 1 --from a::b --full-content tensors/");
	assert_completes("statctl run --attach -- statd-dev", "statctl run --attach -- statd-devices");
	assert_completes("statctl run cat -n tra", "statctl run cat -n trace.json");
	ck_assert_int_ne(access("expanded", F_OK), 0);
}

START_TEST(bash_completes)
{
	file_write("bashrc", "PS1='ready> '; HISTFILE=; . '" COMPLETION_FOLDER "/statctl.bash'");
	pane_start(120, 24, "HOME=$PWD bash --rcfile bashrc");
	check_shell();
}
END_TEST

START_TEST(zsh_completes)
{
	file_write(".zshrc", "fpath=('" COMPLETION_FOLDER "' $fpath); autoload compinit; compinit -u -D; bindkey -e\n"
	                     "PS1='ready> '");
	pane_start(120, 24, "HOME=$PWD ZDOTDIR=$PWD zsh -d");
	check_shell();
}
END_TEST

START_TEST(no_daemon_is_no_candidate_and_no_error)
{
	ck_assert_str_eq(output("statctl __complete report ''"), "");
	ck_assert_str_eq(output("statctl __complete nonsense words --here= -"), output("statctl __complete -"));
	ck_assert_str_eq(output("statctl __complete"), "");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("statctl_completion", bash_completes, zsh_completes, no_daemon_is_no_candidate_and_no_error);
}
