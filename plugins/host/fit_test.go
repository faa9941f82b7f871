package main

import (
	"testing"

	"jobrace/shared/job"
)

func TestWhichOptionsAskForAGPU(t *testing.T) {
	for option, want := range map[job.Option]bool{
		{Name: "gres", Value: "gpu"}: true, {Name: "gres", Value: "tmp:0,gpu:a100:10"}: true, {Name: "gpus-per-node", Value: "2"}: true,
		{Name: "gres", Value: "gpu:0,tmp:5"}: false, {Name: "gpus", Value: "0"}: false, {Name: "comment", Value: "gpu"}: false,
	} {
		if asksForGPU(option) != want {
			t.Errorf("%v: want %t", option, want)
		}
	}
}
