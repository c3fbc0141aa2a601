#include "proto/verdict.h"

#include <inttypes.h>
#include <string.h>

#include "proto/text.h"
#include "proto/update.h"

const char *const dtype_names[DTYPES] = { "bytes", "f64", "f32", "f16", "bf16", "f8_e4m3", "f8_e5m2", "i8",
	                                  "u8",    "i16", "u16", "i32", "u32",  "i64",     "u64" };

const char *const phase_names[PHASES] = { "check", "before", "after" };

unsigned verdict_judge(struct judge *judge, struct tensor_sample *sample)
{
	uint64_t infinities = count_add(sample->pos_inf, sample->neg_inf);

	if (!judge->started)
		judge->infinities = infinities;
	judge->started = true;

	bool nonfinite = sample->nan || (!judge->allow_inf && infinities > judge->infinities);

	sample->verdicts = nonfinite && !judge->nonfinite ? VERDICT_NONFINITE : 0;
	sample->flags |= nonfinite ? SAMPLE_NONFINITE : 0;
	judge->nonfinite = nonfinite;
	if (!(sample->flags & SAMPLE_HASHED)) {
		judge->hashed &= !(sample->flags & SAMPLE_OUTPUT);
		return sample->verdicts;
	}

	/* Before an op has run, what it is going to write excuses nothing. */
	bool declared = (sample->flags & SAMPLE_OUTPUT) && sample->phase != PHASE_BEFORE;

	if (judge->frozen && judge->hashed && judge->hash != sample->hash && !declared)
		sample->verdicts |= VERDICT_STOMP;
	judge->hashed = true;
	judge->hash = sample->hash;
	return sample->verdicts;
}

static void add_blame(struct text *text, const struct blame *blame)
{
	const char *before = blame->count > 0 ? blame->ops[0] : nullptr,
		   *after = blame->count > 1 ? blame->ops[1] : nullptr;

	if (!blame->between) {
		for (size_t i = 0; i < blame->count; i++)
			text_add(text, "%s%s", i ? " or " : " in op ", blame->ops[i]);
	} else if (before && after) {
		text_add(text, " between op %s and op %s", before, after);
	} else if (before || after) {
		text_add(text, " %s op %s", before ? "after" : "before", before ? before : after);
	}
}

/* Names that would not fit are left out, so the JSON is always whole. */
static void add_ops(struct text *text, const struct blame *blame)
{
	const char *separator = "";

	text_add(text, "\"between\":%s,\"ops\":[", blame->between ? "true" : "false");
	for (size_t i = 0; i < blame->count; i++) {
		if (!blame->ops[i] || text->size + 6 * strlen(blame->ops[i]) + 8 > text->capacity)
			continue;
		text_add(text, "%s\"", separator);
		for (const unsigned char *at = (const unsigned char *)blame->ops[i]; *at; at++)
			if (*at < ' ' || *at == '"' || *at == '\\')
				text_add(text, "\\u%04x", *at);
			else
				text->bytes[text->size++] = (char)*at;
		text_add(text, "\"");
		separator = ",";
	}
	text_add(text, "]}");
}

static void describe_stomp(struct text *message, struct text *details, const char *name, const struct blame *blame)
{
	text_add(message, "Frozen tensor %s changed", name);
	add_blame(message, blame);
	if (!blame->length)
		return;
	text_add(message, ", within bytes %" PRIu64 " to %" PRIu64, blame->offset, blame->offset + blame->length - 1);
	text_add(details, "\"offset\":%" PRIu64 ",\"length\":%" PRIu64 ",", blame->offset, blame->length);
}

static void describe_nonfinite(struct text *message, struct text *details, const char *name,
                               const struct tensor_sample *sample, const struct blame *blame)
{
	text_add(message, "Tensor %s came to hold %" PRIu64 " NaN and %" PRIu64 " Inf", name, sample->nan,
	         count_add(sample->pos_inf, sample->neg_inf));
	add_blame(message, blame);
	text_add(details, "\"nan\":%" PRIu64 ",\"pos_inf\":%" PRIu64 ",\"neg_inf\":%" PRIu64 ",", sample->nan,
	         sample->pos_inf, sample->neg_inf);
	if (sample->first_bad < 0) {
		text_add(details, "\"index\":null,");
		return;
	}
	text_add(message, ", first at index %" PRId64, sample->first_bad);
	text_add(details, "\"index\":%" PRId64 ",", sample->first_bad);
}

void verdict_describe(enum verdict verdict, const char *name, const struct tensor_sample *sample,
                      const struct blame *blame, struct verdict_words *ret_words)
{
	struct text message = { ret_words->message, 0, sizeof(ret_words->message) };
	struct text details = { ret_words->details, 0, sizeof(ret_words->details) };

	ret_words->kind = verdict == VERDICT_NONFINITE ? "nonfinite" : "stomp";
	ret_words->op = blame->count && !blame->between ? blame->ops[0] : nullptr;
	text_add(&details, "{");
	if (verdict == VERDICT_NONFINITE)
		describe_nonfinite(&message, &details, name, sample, blame);
	else
		describe_stomp(&message, &details, name, blame);
	if (sample->flags & SAMPLE_STEPPED) {
		text_add(&message, ", at step %" PRIu64, sample->step);
		text_add(&details, "\"step\":%" PRIu64 ",", least(sample->step, COUNT_MAX));
	} else {
		text_add(&details, "\"step\":null,");
	}
	if (verdict == VERDICT_SUSPECT) {
		text_add(&message, "; the program ended within an op that might have declared it");
		text_add(&details, "\"unsettled\":true,");
	}
	text_add(&message, ".");
	add_ops(&details, blame);
}
