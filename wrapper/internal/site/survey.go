package site

import (
	"context"

	"jobrace/shared/backend"
)

// Survey asks the scheduler about itself. It fails with errors.ErrUnsupported if the backend cannot.
func (s *Site) Survey(ctx context.Context) (backend.Survey, error) {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return backend.Survey{}, err
	}
	return client.Survey(ctx, cluster)
}

// TryParking parks a held job. The spool must exist. It fails with errors.ErrUnsupported if the backend cannot.
func (s *Site) TryParking(ctx context.Context, options []string) error {
	client, cluster, err := s.Backend(ctx)
	if err != nil {
		return err
	}
	return client.TryParking(ctx, cluster, options)
}
