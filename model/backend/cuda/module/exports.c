/* The module's one public symbol. */
#include "model/backend/cuda/module/kernels.h"
#include "model/backend/cuda/module/product.h"
#include "model/backend/cuda/module/queue.h"

__attribute__((visibility("default"))) const struct cuda_module sheaf_cuda_module = {
    .version = SHEAF_VERSION,
    .count_devices = queue_count_devices,
    .open = queue_open,
    .close = queue_close,
    .check = queue_check,
    .measure = queue_measure,
    .allocate = queue_allocate,
    .release = queue_release,
    .allocate_host = queue_allocate_host,
    .release_host = queue_release_host,
    .upload = queue_upload,
    .download = queue_download,
    .fetch = queue_fetch,
    .mark = queue_mark,
    .wait = queue_wait,
    .plan = product_plan,
    .multiply = product_multiply,
    .pack = launch_pack,
    .embed = launch_embed,
    .rope_table = launch_rope_table,
    .normalise = launch_normalise,
    .select = launch_select,
    .end = launch_end,
    .store = launch_store,
    .attend_f32 = launch_attend_f32,
    .attend_bf16 = launch_attend_bf16,
    .copy_blocks = launch_copy_blocks,
    .summarise = launch_summarise,
};
