package main

import (
	"context"

	"jobrace/shared/backend"
	"jobrace/shared/job"
)

func (s *slurm) Read(ctx context.Context, cluster backend.Cluster, submitted job.Job) (job.Job, error) {
	here, err := s.sites.get(ctx, cluster)
	submitted.DefaultQueue = here.defaultPartition
	return submitted, err
}
