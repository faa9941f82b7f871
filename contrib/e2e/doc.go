// Package e2e tests an installed jobrace on the testbed's real schedulers, by typing what a user would.
// The tests need root and the build tag testbed. With JOBRACE_TESTBED=NAME,... they use those testbeds
// and leave them up.
package e2e
