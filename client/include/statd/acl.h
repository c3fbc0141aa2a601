/* The Ascend runtime's 47 kinds of resource, as acl.NAME. Count the attempt on entry to a call, and the success just
 * before it returns:
 *
 *	statd_resource_acquiring(STATD_ACL(malloc_free));
 *	statd_resource_acquired(STATD_ACL(malloc_free), size); */
#ifndef STATD_ACL_H
#define STATD_ACL_H

#include "table.h"

/* In the runtime's own order, so that its enum's values are ours. */
#define STATD_ACL_RESOURCES(X)                     \
	X(malloc_free, 0)                          \
	X(malloc_free_host, 0)                     \
	X(create_destroy_context, 0)               \
	X(set_reset_device, STATD_UNPAIRED)        \
	X(create_destroy_event, 0)                 \
	X(create_destroy_stream, 0)                \
	X(dvpp_malloc_free, 0)                     \
	X(record_reset_event, STATD_UNPAIRED)      \
	X(create_destroy_data_buffer, 0)           \
	X(create_destroy_tensor_desc, 0)           \
	X(create_destroy_desc, 0)                  \
	X(create_destroy_dataset, 0)               \
	X(create_load_unload_model, 0)             \
	X(create_destroy_aipp, 0)                  \
	X(create_destroy_attr, 0)                  \
	X(create_destroy_handle, 0)                \
	X(create_destroy_dvpp_channel_desc, 0)     \
	X(create_destroy_dvpp_pic_desc, 0)         \
	X(create_destroy_dvpp_roi_config, 0)       \
	X(create_destroy_dvpp_resize_config, 0)    \
	X(create_destroy_dvpp_jpege_config, 0)     \
	X(create_destroy_vdec_channel_desc, 0)     \
	X(create_destroy_venc_channel_desc, 0)     \
	X(create_destroy_dvpp_stream_desc, 0)      \
	X(create_destroy_vdec_frame_config, 0)     \
	X(create_destroy_venc_frame_config, 0)     \
	X(create_destroy_dvpp_channel, 0)          \
	X(create_destroy_vdec_channel, 0)          \
	X(create_destroy_venc_channel, 0)          \
	X(create_destroy_dvpp_batch_pic_desc, 0)   \
	X(create_destroy_group_info, 0)            \
	X(create_destroy_prof_config, 0)           \
	X(create_destroy_prof_sub_config, 0)       \
	X(create_destroy_model_config, 0)          \
	X(create_destroy_queue_id, 0)              \
	X(create_destroy_queue_attr, 0)            \
	X(create_destroy_queue_route, 0)           \
	X(create_destroy_queue_route_list, 0)      \
	X(create_destroy_queue_route_query, 0)     \
	X(create_destroy_mbuf, 0)                  \
	X(create_destroy_graph_dump_option, 0)     \
	X(create_destroy_allocator_desc, 0)        \
	X(create_destroy_allocator_binary_desc, 0) \
	X(reserve_release_memory_address, 0)       \
	X(malloc_free_physical_memory, 0)          \
	X(map_unmap_memory, 0)                     \
	X(load_unload_binary, 0)

#define STATD_ROW(name, flags) statd_acl_##name,
enum {
	STATD_ACL_RESOURCES(STATD_ROW) STATD_ACL_COUNT
};
#undef STATD_ROW

#define STATD_ACL(name) statd_acl_resource(statd_acl_##name)

/* By number. One that is out of range gives an inert handle. */
static inline statd_resource statd_acl_resource(unsigned number)
{
#define STATD_ROW(name, flags) { "acl." #name, flags },
	static const struct {
		const char *name;
		unsigned flags;
	} rows[] = { STATD_ACL_RESOURCES(STATD_ROW) };
#undef STATD_ROW

	STATD_RETURN_CACHED(statd_resource, number, STATD_ACL_COUNT,
	                    statd_resource_get(rows[number].name, NULL, rows[number].flags));
}

#endif
