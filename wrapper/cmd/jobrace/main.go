// Command jobrace shows and steers races, and is their agent.
package main

import (
	"os"

	"jobrace/wrapper/internal/cli"
)

var version = "dev"

func main() { os.Exit(cli.Main(version, os.Args[1:])) }
