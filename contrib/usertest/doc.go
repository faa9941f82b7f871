// Package usertest tests an installed jobrace on host clusters, which need no root and no scheduler.
package usertest
