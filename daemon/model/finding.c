#include "daemon/model/finding.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/model/model.h"
#include "daemon/model/process.h"

#define KINDS_WEIGHED 32 /* those with the oldest findings */

/* The oldest of the most numerous kind makes way, so a flood leaves the rare kinds. */
static void make_room(struct user *user)
{
	struct finding *oldest[KINDS_WEIGHED] = { user->findings }, *finding;
	size_t counts[KINDS_WEIGHED] = {}, kinds = 0, most = 0;

	DL_FOREACH(user->findings, finding) {
		size_t i = 0;

		while (i < kinds && strcmp(oldest[i]->texts[FINDING_KIND], finding->texts[FINDING_KIND]) != 0)
			i++;
		if (i == kinds && kinds < KINDS_WEIGHED)
			oldest[kinds++] = finding;
		if (i < kinds && ++counts[i] > counts[most])
			most = i;
	}
	finding_remove(oldest[most]);
}

int finding_enter(struct finding *finding)
{
	struct user *user = finding->entry.user;

	if (!finding->texts[FINDING_KIND] || !finding->texts[FINDING_MESSAGE] ||
	    roster_add(&user->model->findings, &finding->entry) < 0) {
		finding_free(finding);
		return -ENOMEM;
	}
	if (user->finding_count >= FINDINGS_MAX)
		make_room(user);
	DL_APPEND(user->findings, finding);
	user->finding_count++;
	return 0;
}

static char *copy_text(const char *text)
{
	return text && *text ? strdup(text) : nullptr;
}

static char *take_details(json_t *details)
{
	char *text = json_object_size(details) ? json_dumps(details, JSON_COMPACT) : nullptr;

	json_decref(details);
	return text;
}

struct finding *finding_raise(struct claim claim)
{
	struct finding *finding = calloc(1, sizeof(*finding));
	struct user *user = claim.process ? claim.process->entry.user : claim.user;

	if (!finding) {
		json_decref(claim.details);
		return nullptr;
	}
	finding->entry.user = user;
	finding->revision = ++user->model->revision;
	finding->at = claim.at ? claim.at : clock_ns(CLOCK_REALTIME);
	if (claim.process) {
		finding->process = claim.process->entry.id;
		finding->pid = claim.process->pid;
		claim.process->notable = true;
		claim.app = claim.app ? claim.app : claim.process->app->name;
	}
	finding->texts[FINDING_KIND] = copy_text(claim.kind);
	finding->texts[FINDING_APP] = copy_text(claim.app);
	finding->texts[FINDING_NAME] = copy_text(claim.name);
	finding->texts[FINDING_OP] = copy_text(claim.op);
	finding->texts[FINDING_MESSAGE] = strdup(claim.message);
	finding->texts[FINDING_DETAILS] = take_details(claim.details);
	return finding_enter(finding) == 0 ? finding : nullptr;
}

static void finding_touch(struct finding *finding)
{
	struct model *model = finding->entry.user->model;

	finding->revision = ++model->revision;
	roster_touch(&model->findings, &finding->entry);
}

static void replace_text(char **text, char *with)
{
	if (with) {
		free(*text);
		*text = with;
	}
}

void finding_revise(struct finding *finding, const char *message, json_t *details)
{
	replace_text(&finding->texts[FINDING_MESSAGE], strdup(message));
	replace_text(&finding->texts[FINDING_DETAILS], take_details(details));
	finding_touch(finding);
}

void finding_resolve(struct model *model, uint64_t id)
{
	struct finding *finding = roster_find(&model->findings, id);

	if (!finding)
		return;
	finding->resolved_at = greatest(clock_ns(CLOCK_REALTIME), finding->at);
	finding->announced = false;
	finding_touch(finding);
}

void finding_remove(struct finding *finding)
{
	struct user *user = finding->entry.user;

	DL_DELETE(user->findings, finding);
	user->finding_count--;
	roster_remove(&user->model->findings, &finding->entry);
}

void finding_free(struct finding *finding)
{
	for (size_t i = 0; i < FINDING_TEXTS; i++)
		free(finding->texts[i]);
	free(finding);
}
