/* STATD_SCOPE(span, item); begins a span that ends with the enclosing block: by return, break or a C++ exception. */
#ifndef STATD_SCOPE_H
#define STATD_SCOPE_H

#include "../statd.h"

static inline statd_span statd_scope_begin(statd_span span, uint64_t item)
{
	statd_span_begin(span, item);
	return span;
}

static inline void statd_scope_end(const statd_span *span)
{
	statd_span_end(*span);
}

#define STATD_SCOPE_JOIN(prefix, number) prefix##number
#define STATD_SCOPE_NAME(number) STATD_SCOPE_JOIN(statd_scope_, number)
#define STATD_SCOPE(span, item)                                                                            \
	const statd_span STATD_SCOPE_NAME(__COUNTER__) __attribute__((cleanup(statd_scope_end), unused)) = \
		statd_scope_begin(span, item)

#endif
