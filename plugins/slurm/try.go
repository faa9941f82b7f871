package main

import (
	"context"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/shell"
)

// noNodes is what --test-only says if no node fits, and also if those that do are drained, which sbatch waits for.
const noNodes = "Requested node configuration is not available"

func (s *slurm) Try(ctx context.Context, cluster backend.Cluster, submission backend.Submission) error {
	request, err := s.request(ctx, cluster, &submission)
	if err != nil {
		return err
	}
	try := func(request [][]string) (findsNoNodes bool, err error) {
		words := slices.Insert(command(request, "/dev/null", ""), 1, "--test-only")
		script := "cd && " + shell.Join(words[:len(words)-1]...) + " <<<'#!/bin/bash'"
		_, err = sbatchTools(submission).Submit(ctx, cluster, "sbatch", script)
		return err != nil && strings.Contains(err.Error(), noNodes), err
	}
	findsNoNodes, err := try(request)
	if !findsNoNodes {
		return err
	}
	least := slices.DeleteFunc(slices.Clone(request[0]), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		return !slices.Contains([]string{"--partition", "--account", "--qos", "--time"}, name)
	})
	if isOutOfService, _ := try([][]string{least}); isOutOfService {
		return nil
	}
	return err
}
