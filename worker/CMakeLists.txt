sheaf_layer(worker USES job)
