package condor

import "strings"

// A CommandLine is what jobrace needs to know of condor_submit's arguments.
type CommandLine struct {
	// File is the submit description. It is "-" for standard input, and empty if there is none.
	File string
	// Lines are the commands given as NAME=VALUE or with -append.
	Lines []string
	// Bypass names an option with which nothing races.
	Bypass string
}

// flags are in the order in which condor_submit tries them, each with the length of its shortest form.
var flags = []struct {
	name             string
	shortest         int
	hasValue, bypass bool
}{
	{name: "verbose", shortest: 1},
	{name: "terse", shortest: 1},
	{name: "disable", shortest: 1},
	{name: "debug", shortest: 2},
	{name: "dry-run", shortest: 2, hasValue: true, bypass: true},
	{name: "dump", shortest: 2, hasValue: true, bypass: true},
	{name: "spool", shortest: 1, bypass: true},
	{name: "file", shortest: 1, hasValue: true},
	{name: "factory", shortest: 2, bypass: true},
	{name: "address", shortest: 2, hasValue: true, bypass: true},
	{name: "remote", shortest: 1, hasValue: true, bypass: true},
	{name: "name", shortest: 1, hasValue: true, bypass: true},
	{name: "append", shortest: 1, hasValue: true},
	{name: "batch-name", shortest: 1, hasValue: true},
	{name: "batch-id", shortest: 7, hasValue: true},
	{name: "queue", shortest: 1, hasValue: true},
	{name: "maxjobs", shortest: 1, hasValue: true},
	{name: "pool", shortest: 1, hasValue: true, bypass: true},
	{name: "interactive", shortest: 1, bypass: true},
	{name: "capabilities", shortest: 1, bypass: true},
	{name: "help", shortest: 1, bypass: true},
	{name: "version", shortest: 4, bypass: true},
}

// ParseArgs takes an option that it does not know for one without a value.
func ParseArgs(args []string) CommandLine {
	var line CommandLine
	queued := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			if strings.Contains(arg, "=") {
				line.Lines = append(line.Lines, arg)
			} else {
				line.File = arg
			}
			continue
		}
		given, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), ":")
		for _, flag := range flags {
			if len(given) < flag.shortest || !strings.HasPrefix(flag.name, given) {
				continue
			}
			if flag.bypass {
				line.Bypass = "-" + flag.name
			}
			if flag.hasValue && i+1 < len(args) {
				i++
				switch flag.name {
				case "file":
					line.File = args[i]
				case "append":
					line.Lines = append(line.Lines, args[i])
				case "queue":
					for queued = true; i+1 < len(args) && (args[i+1] == "-" || !strings.HasPrefix(args[i+1], "-")); {
						i++
					}
				}
			}
			break
		}
	}
	if line.File == "" && !queued {
		line.File = "-"
	}
	return line
}
