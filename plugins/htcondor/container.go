package main

import (
	"context"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
)

// Read settles what a container job has left to home's slots, so that no peer decides it otherwise.
func (h *htcondor) Read(ctx context.Context, cluster backend.Cluster, j job.Job) (job.Job, error) {
	if j.Dialect != job.HTCondor || len(j.Components) != 1 || condor.Image(j.Components[0].Options) == "" {
		return j, nil
	}
	p, d := h.pool(cluster), &condor.Description{}
	for _, command := range j.Components[0].Options {
		d.Set(command.Name, command.Value)
	}
	// A slot that has Docker uses it, and the image's ENTRYPOINT then counts.
	if image, isDockers := strings.CutPrefix(d.Get("container_image"), condor.DockerScheme); isDockers {
		hasDocker, err := p.hasSlot(ctx, cluster, "HasDocker")
		if err != nil {
			return j, err
		}
		if hasDocker {
			d.Unset("container_image")
			d.Set("docker_image", image)
		}
	}
	// A slot that shares the access point's files shows the container the job's folder.
	if d.Get("should_transfer_files") == condor.IfNeeded {
		home, err := p.site(ctx, cluster)
		if err != nil {
			return j, err
		}
		if d.Set("should_transfer_files", "YES"); home.sharing != "" {
			d.Unset("should_transfer_files")
		}
	}
	j.Components = []job.Component{{Options: d.Commands()}}
	return j, nil
}

// imageDemand returns what a slot needs for an image of the container universe.
func imageDemand(image string) demand {
	switch {
	case strings.HasPrefix(image, condor.DockerScheme):
		return demand{"HasContainer && HasDockerURL", "a container from a registry"}
	case strings.HasSuffix(image, ".sif"):
		return demand{"HasContainer && HasSIF", "a container from a SIF image"}
	}
	return demand{"HasContainer", "a job of the container universe"}
}
