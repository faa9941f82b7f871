package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/race"
)

// check finds damage that is still valid JSON, and that would crash a reader or upset what all races share.
func (r Record) check() error {
	if _, known := r.Federation.Cluster(r.Home.Cluster); !known {
		return errors.New("it has no home")
	}
	if r.Job.ID == "" || r.Rules.Token == "" || r.Job.Dialect == job.Slurm && len(r.Job.Components) == 0 {
		return errors.New("it describes no job")
	}
	if slices.ContainsFunc(r.Federation.Clusters, func(c federation.Cluster) bool { return c.Poll < time.Second || c.MaxQueued < 1 }) {
		return errors.New("a cluster's limits are impossible")
	}
	for _, lane := range r.Lanes {
		if cluster, known := r.Federation.Cluster(lane.Cluster); !known || lane.Variant < 0 || lane.Variant >= len(cluster.OptionSets()) {
			return fmt.Errorf("it races on %q, which is not in its federation", lane.Cluster)
		}
	}
	return nil
}

// CheckClaims is check for the record's claims.
func (r Record) CheckClaims(claims []race.Claim) error {
	if slices.ContainsFunc(claims, func(claim race.Claim) bool { return claim.Lane >= len(r.Lanes) }) {
		return errors.New("a claim names a cluster that is not in the race")
	}
	return nil
}

// admits is check for the record's state.
func (r Record) admits(s race.State) bool {
	sameLane := func(a, b race.Lane) bool { return a.Cluster == b.Cluster && a.Variant == b.Variant && a.Setbacks >= 0 }
	if s.Home.Cluster != r.Home.Cluster || s.Home.Status.ID != r.Job.ID || s.Rules.Token != r.Rules.Token ||
		!slices.EqualFunc(s.Lanes, r.Lanes, sameLane) || (s.Array != nil) != r.Spreads() || (s.Task != nil) != (r.Job.Task != nil) {
		return false
	}
	var lanes, lanesOrHome []int
	for _, a := range s.Attempts {
		if lanes = append(lanes, a.Lane); a.Searches < 0 || a.Folder == "" {
			return false
		}
	}
	for _, claim := range s.Claims {
		lanesOrHome = append(lanesOrHome, claim.Lane)
	}
	if s.Task != nil {
		lanes = append(lanes, s.Task.Lanes...)
	}
	if s.Array != nil {
		if len(s.Array.Windows) != len(s.Lanes) {
			return false
		}
		for _, offer := range s.Array.Offers {
			lanes, lanesOrHome = append(lanes, offer.Terms.Lanes...), append(lanesOrHome, offer.News.Lane)
		}
	}
	lanes = append(lanes, slices.DeleteFunc(lanesOrHome, func(lane int) bool { return lane == race.AtHome })...)
	return !slices.ContainsFunc(lanes, func(lane int) bool { return lane < 0 || lane >= len(s.Lanes) })
}
