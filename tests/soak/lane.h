/* A lane is a process that runs one job after another, and settles its accounts with the daemon after each. */
#pragma once

#include "tests/soak/soak.h"

void lanes_start(void);
void lanes_assert_running(void);
/* Returns once each has settled its last job. */
void lanes_stop(void);
