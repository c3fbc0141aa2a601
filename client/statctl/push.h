/* What add, set and observe share. */
#pragma once

#include "client/statctl/ctl.h"

#define PUSH_DESCRIPTION "Each KEY=VALUE is a label.\nThe daemon keeps the series until 'statctl forget'.\n"
// clang-format off
#define PUSH_OPTION_APP { "app", "APP", "The series' app; the default is $STATD_APP, else \"default\"", 0, nullptr }
// clang-format on

/* Pushes `value`, which it takes over, to the series that the first operand names. `group` is a member of push. */
int push(struct ctl *ctl, const char *group, json_t *value, char **label_words);
