package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/backend"
)

const siteLife = 10 * time.Minute

// A site is how a cluster is set up: its partitions, and what else bears on a translation.
type site struct {
	partitions       []string
	defaultPartition string
	// maxTimes holds each partition's time limit as sinfo prints it.
	maxTimes map[string]string
	// declaresDisk says that some node has a TmpDisk.
	declaresDisk bool
	// member is the cluster's name if it belongs to a federation of Slurm's own.
	member string
}

// A siteCache spares the controller one query for each job. Losing it costs only that query.
type siteCache struct{ entries sync.Map }

type siteEntry struct {
	sync.Mutex
	site   site
	readAt time.Time
}

func (c *siteCache) get(ctx context.Context, cluster backend.Cluster) (site, error) {
	stored, _ := c.entries.LoadOrStore(clusterKey(cluster), &siteEntry{})
	entry := stored.(*siteEntry)
	entry.Lock()
	defer entry.Unlock()
	if time.Since(entry.readAt) < siteLife {
		return entry.site, nil
	}
	listing, err := output(ctx, cluster, "sinfo --all --noheader --format='partition:%P %d %l' && { scontrol show federation 2>/dev/null; :; }")
	if err != nil {
		return site{}, err
	}
	entry.site, entry.readAt = site{maxTimes: map[string]string{}}, time.Now()
	for line := range strings.Lines(listing) {
		if self, found := strings.CutPrefix(line, "Self:"); found {
			entry.site.member, _, _ = strings.Cut(strings.TrimSpace(self), ":")
		}
		if name, found := strings.CutPrefix(strings.TrimSpace(line), "partition:"); found {
			name, rest, _ := strings.Cut(name, " ")
			disk, maxTime, _ := strings.Cut(rest, " ")
			entry.site.declaresDisk = entry.site.declaresDisk || disk != "0"
			name, isDefault := strings.CutSuffix(name, "*")
			entry.site.maxTimes[name] = maxTime
			if !slices.Contains(entry.site.partitions, name) {
				entry.site.partitions = append(entry.site.partitions, name)
			}
			if isDefault {
				entry.site.defaultPartition = name
			}
		}
	}
	return entry.site, nil
}
