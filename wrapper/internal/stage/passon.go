package stage

import (
	"context"
	"fmt"
	"slices"

	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/store"
)

// PassOn takes what a peer's run has brought to this machine on to a remote home, for the jobs that wait there for its
// end. It must come before they are released. Any later job gets the files as it is submitted.
func (s *Stager) PassOn(ctx context.Context, parent store.Record) error {
	if parent.Home.Place == nil {
		return nil
	}
	if err := s.store.AwaitSubmissions(ctx); err != nil {
		return err
	}
	sent := map[string]bool{}
	for _, child := range s.store.Children(parent.Job) {
		place := *child.Home.Place
		place.Folders = slices.DeleteFunc(slices.Clone(place.Folders), func(f placement.Folder) bool { return !f.Send })
		for _, written := range parent.Home.Place.Folders {
			isSent := func(f placement.Folder) bool { return holds(f.Home, written.Home) }
			if written.Fetch && exists(written.Home) && !slices.ContainsFunc(place.Folders, isSent) {
				written.Send = true
				place.Folders = append(place.Folders, written)
			}
		}
		folders := fmt.Sprint(child.Home.Cluster, place.Folders)
		if sent[folders] {
			continue
		}
		sent[folders] = true
		config, _ := child.Federation.Cluster(child.Home.Cluster)
		home := s.For(config)
		// Home would have had all of this if it had run the parent, so no limit applies.
		place.Uses = nil
		if _, err := home.send(ctx, child.Federation, place, mirror.Limits{}, home.sending, nil); err != nil {
			return fmt.Errorf("sending its files to %s for job %s: %w", home.Name, child.Job.ID, err)
		}
	}
	return nil
}
