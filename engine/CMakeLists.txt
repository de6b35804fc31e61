sheaf_layer(engine USES job)
