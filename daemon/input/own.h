/* The daemon's look at itself. */
#pragma once

#include "proto/base.h"

/* False if /proc does not tell. */
bool own_rss(uint64_t *ret_bytes);
