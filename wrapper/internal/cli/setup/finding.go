package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/modules"
	"jobrace/wrapper/internal/stage/needs"
)

// A Finding is one cluster, as found.
type Finding struct {
	// Cluster holds its name, scheduler and ssh, and whether it is disabled.
	Cluster federation.Cluster
	backend.Survey
	// Scratch is its $SCRATCH, if it has one.
	Scratch string
	// Loaded holds the modules that the user has loaded, if it is this machine. Otherwise Available holds those that
	// can be loaded there, if the user has loaded any here.
	Loaded, Available []string
}

// Inspect returns a finding for each scheduler at an SSH target, or on this machine for an empty one.
// One that is installed and does not answer is an error only if no other does: many machines have stray clients.
func Inspect(ctx context.Context, sites *site.Sites, target string) (found []Finding, err error) {
	var silent error
	for _, kind := range scheduler.Kinds {
		if !kind.IsBatchSystem {
			continue
		}
		f := Finding{Cluster: federation.Cluster{
			Name:      NameOf(target),
			Scheduler: kind.Name,
			SSH:       target,
			Spool:     federation.DefaultSpool,
		}}
		there := sites.For(f.Cluster)
		if f.Survey, err = there.Survey(ctx); err != nil {
			if !errors.Is(err, backend.ErrRefused) {
				silent = cmp.Or(silent, err)
			}
			continue
		}
		if target == "" {
			f.Cluster.Name = NameOf(cmp.Or(f.Name, kind.Name))
		}
		f.Scratch, _ = there.Expand(ctx, "$SCRATCH")
		if loaded := needs.InheritedModules(job.Job{Env: os.Environ()}, nil, nil); target == "" {
			f.Loaded = loaded
		} else if loaded != nil {
			listing, _ := remote.Output(ctx, there, remote.Command{Script: modules.List, Patience: 2 * time.Minute})
			f.Available = modules.Parse(string(listing))
		}
		found = append(found, f)
	}
	if found == nil {
		return nil, silent
	}
	return found, nil
}

var unfitForNames = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// NameOf returns a cluster's name for an SSH target: its host, less a login node's label and the domain.
func NameOf(target string) string {
	name := strings.TrimPrefix(target[strings.LastIndexByte(target, '@')+1:], "ssh://")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, ']') {
		name = name[:colon]
	}
	if _, err := netip.ParseAddr(name); err != nil {
		labels := strings.Split(name, ".")
		name = labels[0]
		if strings.HasPrefix(name, "login") && len(labels) > 2 {
			name = labels[1]
		}
	}
	name = strings.Trim(unfitForNames.ReplaceAllString(name, "-"), "_.-")
	if name == "" || strings.EqualFold(name, "off") {
		return "cluster"
	}
	return name
}

// Add appends a finding under a name of its own. If the cluster is there already, it returns that entry's name instead.
func Add(all []Finding, f Finding) (_ []Finding, sameAs string) {
	for _, known := range all {
		if f.Identity != "" && known.Identity == f.Identity && known.Cluster.Scheduler == f.Cluster.Scheduler {
			return all, known.Cluster.Name
		}
	}
	stem := f.Cluster.Name
	hasName := func(known Finding) bool { return strings.EqualFold(known.Cluster.Name, f.Cluster.Name) }
	for n := 2; slices.ContainsFunc(all, hasName); n++ {
		f.Cluster.Name = fmt.Sprint(stem, "-", n)
	}
	return append(all, f), ""
}

// Facts describes the cluster, a line for each subject.
func (f Finding) Facts() []string {
	lines := []string{cmp.Or(f.Version, "no scheduler found")}
	for _, p := range f.Partitions {
		line := "partition " + p.Name
		if p.Default {
			line += " (default)"
		}
		if p.MaxTime > 0 {
			line += ", up to " + spell(p.MaxTime)
		}
		if p.HasGPUs {
			line += ", GPUs: " + cmp.Or(strings.Join(p.GPUTypes, " "), "untyped")
		}
		lines = append(lines, line)
	}
	if f.HidesNodes {
		lines = append(lines, "the site does not show its nodes or their GPUs")
	}
	if len(f.Accounts) > 0 {
		lines = append(lines, "accounts: "+strings.Join(f.Accounts, " "))
	}
	if f.MaxSubmitted > 0 {
		lines = append(lines, fmt.Sprintf("at most %d jobs of yours in the queue", f.MaxSubmitted))
	}
	if f.MaxArraySize > 0 {
		lines = append(lines, fmt.Sprintf("array indices up to %d", f.MaxArraySize-1))
	}
	return lines
}

func spell(limit time.Duration) string {
	if limit%time.Hour == 0 {
		return fmt.Sprintf("%d h", limit/time.Hour)
	}
	return fmt.Sprintf("%d min", limit/time.Minute)
}
