#pragma once

#include "client/statctl/ctl.h"

/* The help of one command, or of statctl if that is NULL. */
void help_print(FILE *out, const struct command *command);
