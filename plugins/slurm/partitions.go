package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"jobrace/shared/backend"
)

const partitionsLife = 10 * time.Minute

type partitionList struct {
	names       []string
	defaultName string
	// maxTimes holds each partition's time limit as sinfo prints it.
	maxTimes map[string]string
	// declaresDisk says that some node has a TmpDisk.
	declaresDisk bool
	// member is the cluster's name if it belongs to a federation of Slurm's own.
	member string
}

// A partitionCache spares the controller one query for each job. Losing it costs only that query.
type partitionCache struct{ entries sync.Map }

type partitionEntry struct {
	sync.Mutex
	list   partitionList
	readAt time.Time
}

func (c *partitionCache) get(ctx context.Context, cluster backend.Cluster) (partitionList, error) {
	stored, _ := c.entries.LoadOrStore(clusterKey(cluster), &partitionEntry{})
	entry := stored.(*partitionEntry)
	entry.Lock()
	defer entry.Unlock()
	if time.Since(entry.readAt) < partitionsLife {
		return entry.list, nil
	}
	listing, err := output(ctx, cluster, "sinfo --all --noheader --format='partition:%P %d %l' && { scontrol show federation 2>/dev/null; :; }")
	if err != nil {
		return partitionList{}, err
	}
	entry.list, entry.readAt = partitionList{maxTimes: map[string]string{}}, time.Now()
	for line := range strings.Lines(listing) {
		if self, found := strings.CutPrefix(line, "Self:"); found {
			entry.list.member, _, _ = strings.Cut(strings.TrimSpace(self), ":")
		}
		if name, found := strings.CutPrefix(strings.TrimSpace(line), "partition:"); found {
			name, rest, _ := strings.Cut(name, " ")
			disk, maxTime, _ := strings.Cut(rest, " ")
			entry.list.declaresDisk = entry.list.declaresDisk || disk != "0"
			name, isDefault := strings.CutSuffix(name, "*")
			entry.list.maxTimes[name] = maxTime
			if !slices.Contains(entry.list.names, name) {
				entry.list.names = append(entry.list.names, name)
			}
			if isDefault {
				entry.list.defaultName = name
			}
		}
	}
	return entry.list, nil
}
