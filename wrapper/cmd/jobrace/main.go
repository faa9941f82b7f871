// Command jobrace shows and steers races, and is their agent.
package main

import (
	"os"

	"jobrace/wrapper/internal/cli"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/submit/remote"
)

var version = "dev"

func main() {
	// What a shim hands over is in a scheduler's syntax, which the commands' parser must not read.
	if args := os.Args[1:]; len(args) > 1 && args[0] == machine.RemoteCommand {
		os.Exit(remote.Main(args[1], args[2:]))
	}
	os.Exit(cli.Main(version, os.Args[1:]))
}
