/* What Slurm has granted on this node, as the environment says. Many sites enforce none of it. */
#pragma once

#include "base/host.h"

/* Lowers the limits to the allocation's. Outside one, it changes nothing. */
void slurm_tighten(struct host_limits *limits);
