package site

import (
	"context"

	"jobrace/shared/job"
)

// measureBurst is how many queries for figures may follow one another at once, since results wait for them.
const measureBurst = 4

// Measure joins the next query for the figures of jobs that have ended.
func (s *Site) Measure(ctx context.Context, handle job.Handle) (job.Figures, error) {
	figures, err := s.measures.Call(ctx, handle)
	return figures[handle], err
}

func (s *Site) measure(ctx context.Context, jobs []job.Handle) (map[job.Handle]job.Figures, error) {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return nil, err
	}
	figures, err := client.Measure(ctx, cluster, jobs)
	byJob := map[job.Handle]job.Figures{}
	for i := range figures {
		byJob[jobs[i]] = figures[i]
	}
	return byJob, err
}

// Sample asks at once about the steps of a running job. It is only for a user's own command.
func (s *Site) Sample(ctx context.Context, handle job.Handle, options []string) (job.Sample, error) {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return job.Sample{}, err
	}
	return client.Sample(ctx, cluster, handle, options)
}
