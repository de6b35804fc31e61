# Running items on loaded models: the scheduler, the KV cache, and one step. It has no network.
# It may use job/ and what that uses.
sheaf_layer(engine USES job)
