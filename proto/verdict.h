/* Judges a sample of a tensor against the one before. The library calls this for its own watches, and the daemon for
 * those of JSON clients. */
#pragma once

#include "proto/base.h"
#include "proto/limits.h"

#define DTYPES 15

/* By statd_dtype. */
extern const char *const dtype_names[DTYPES];

enum sample_phase {
	PHASE_CHECK,
	PHASE_BEFORE,
	PHASE_AFTER,
	PHASES,
};

extern const char *const phase_names[PHASES];

enum sample_flag {
	SAMPLE_HASHED = 1 << 0,
	SAMPLE_STEPPED = 1 << 1,
	SAMPLE_OUTPUT = 1 << 2,    /* an op declared that it writes the tensor, so a change is no stomp */
	SAMPLE_NONFINITE = 1 << 3, /* set by verdict_judge() for as long as that lasts */
};

enum verdict {
	VERDICT_STOMP = 1 << 0,
	VERDICT_NONFINITE = 1 << 1,
	VERDICT_SUSPECT = 1 << 2, /* a stomp, unless an op that is still open declares the tensor */
};

struct tensor_sample {
	uint64_t at; /* CLOCK_REALTIME */
	uint64_t step, hash;
	uint64_t nan, pos_inf, neg_inf;
	int64_t first_bad;           /* -1 for none */
	double min, max, mean, norm; /* NaN where not known */
	uint32_t phase, flags, verdicts;
	uint32_t unused[3];
};

/* What a watch remembers. It starts zeroed, but for the first two. */
struct judge {
	bool frozen, allow_inf;
	bool started, hashed;
	bool nonfinite; /* reported, and not clean since */
	uint64_t hash, infinities;
};

/* Sets and returns the sample's verdicts. Each event gives one once, and not again at later samples. */
unsigned verdict_judge(struct judge *judge, struct tensor_sample *sample);

/* Who may have done it. */
struct blame {
	const char *const *ops; /* the likeliest first */
	size_t count;
	bool between; /* no op was open: `ops` are the one before and the one after, and either may be NULL */
	uint64_t offset, length; /* of the bytes that changed; `length` is 0 if that is not known */
};

struct verdict_words {
	const char *kind;
	const char *op; /* NULL if no op is to blame */
	char message[MESSAGE_BYTES_MAX + 1];
	char details[2600]; /* a JSON object */
};

/* Puts one verdict into the words of a finding. All names are valid UTF-8. */
void verdict_describe(enum verdict verdict, const char *name, const struct tensor_sample *sample,
                      const struct blame *blame, struct verdict_words *ret_words);
