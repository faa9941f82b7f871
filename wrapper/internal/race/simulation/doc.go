// Package simulation tests package race in a seeded model of all that surrounds it: the agents, their files,
// home's scheduler, and the peers with their gates. It holds only tests.
//
//	go test ./wrapper/internal/race/simulation -run RandomHistories -v -histories 1000000 -timeout 0
//	go test ./wrapper/internal/race/simulation -run RandomHistories -seed 17
//	go test ./wrapper/internal/race/simulation -run RemovedRule -v
//
// The model mirrors package agent, gate.bash and the backends, and has to follow a change to any of them.
package simulation
