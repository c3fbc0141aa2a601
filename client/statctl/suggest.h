/* Finds what a mistyped word was meant to be. */
#pragma once

#include <stddef.h>

struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing offered is close */
	size_t distance;
};

/* A candidate of several words is judged by its first. */
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
