/* report: a client raises a finding of its own. */
#include <errno.h>

#include "daemon/model/finding.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

int method_report(struct call *call, uint64_t)
{
	struct claim claim = { .user = call->peer->user, .process = call->process, .kind = "" };
	const struct param params[] = {
		{ "kind", PARAM_NAME, REQUIRED, &claim.kind }, { "message", PARAM_TEXT, REQUIRED, &claim.message },
		{ "name", PARAM_NAME, OPTIONAL, &claim.name }, { "op", PARAM_NAME, OPTIONAL, &claim.op },
		{ "app", PARAM_NAME, OPTIONAL, &claim.app },
	};
	int r = PARAMS(call, params);

	if (r < 0)
		return r;
	if (strlen(claim.kind) > FINDING_KIND_BYTES_MAX)
		return call_fail(call, RPC_LIMIT, "kind is past the limit of %d bytes", FINDING_KIND_BYTES_MAX);
	claim.app = call_app(call, claim.app);

	struct finding *finding = finding_raise(claim);

	r = finding ? call_commit(call) : -ENOMEM;
	if (r < 0 && finding)
		finding_remove(finding);
	return r;
}
