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
	impossible := func(c federation.Cluster) bool { return c.Poll < time.Second || c.MaxQueued < 1 }
	if slices.ContainsFunc(r.Federation.Clusters, impossible) {
		return errors.New("a cluster's limits are impossible")
	}
	for _, target := range r.Targets {
		cluster, known := r.Federation.Cluster(target.Cluster)
		if !known || target.Variant < 0 || target.Variant >= len(cluster.OptionSets()) {
			return fmt.Errorf("it races on %q, which is not in its federation", target.Cluster)
		}
	}
	return nil
}

// CheckClaims is check for the record's claims.
func (r Record) CheckClaims(claims []race.Claim) error {
	if slices.ContainsFunc(claims, func(claim race.Claim) bool { return claim.Target >= len(r.Targets) }) {
		return errors.New("a claim names a cluster that is not in the race")
	}
	return nil
}

// admits is check for the record's state.
func (r Record) admits(s race.State) bool {
	sameTarget := func(a, b race.Target) bool {
		return a.Cluster == b.Cluster && a.Variant == b.Variant && a.Setbacks >= 0
	}
	sameJob := s.Home.Cluster == r.Home.Cluster && s.Home.Status.ID == r.Job.ID && s.Rules.Token == r.Rules.Token
	sameKind := (s.Array != nil) == r.Spreads() && (s.Task != nil) == (r.Job.Task != nil)
	if !sameJob || !sameKind || !slices.EqualFunc(s.Targets, r.Targets, sameTarget) {
		return false
	}
	var targets, targetsOrHome []int
	for _, a := range s.Attempts {
		targets = append(targets, a.Target)
		if a.Searches < 0 || a.Folder == "" {
			return false
		}
	}
	for _, claim := range s.Claims {
		targetsOrHome = append(targetsOrHome, claim.Target)
	}
	if s.Task != nil {
		targets = append(targets, s.Task.Targets...)
	}
	if s.Array != nil {
		if len(s.Array.Windows) != len(s.Targets) {
			return false
		}
		for _, offer := range s.Array.Offers {
			targets = append(targets, offer.Assignment.Targets...)
			targetsOrHome = append(targetsOrHome, offer.Report.Target)
		}
	}
	isHome := func(target int) bool { return target == race.AtHome }
	targets = append(targets, slices.DeleteFunc(targetsOrHome, isHome)...)
	return !slices.ContainsFunc(targets, func(target int) bool { return target < 0 || target >= len(s.Targets) })
}
