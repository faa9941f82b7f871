// Package simulation tests packages race and drive in a seeded model of all that surrounds them: the agents, their
// files, home's scheduler, and the peers with their gates. It holds only tests.
//
//	go test ./wrapper/internal/race/simulation -run RandomHistories -v -histories 1000000 -timeout 0
//	go test ./wrapper/internal/race/simulation -run RandomHistories -seed 17
//	go test ./wrapper/internal/race/simulation -run RemovedRule -v
//
// The model mirrors how package agent performs effects, gate.bash and the backends.
// It has to follow a change to any of them.
package simulation
