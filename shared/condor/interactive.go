package condor

import "slices"

// AsBatchJob takes a command line with -interactive, and returns one that queues the same request as one ordinary job
// that runs the given command. It does so only if the description plainly says race = true, and has no container,
// which only the pool's own session can enter.
func AsBatchJob(args, command []string) (batch []string, races bool) {
	flag := 0
	for flag < len(args) && ParseArgs(args[:flag+1]).Bypass == "" {
		flag++
	}
	if ParseArgs(args[:min(flag+1, len(args))]).Bypass != "-interactive" {
		return nil, false
	}
	batch = slices.Concat(args[:flag], args[flag+1:])
	if ParseArgs(batch).File == "-" && !slices.Contains(batch, "-") {
		batch = append(batch, "-queue", "1")
	}
	line := ParseArgs(batch)
	source := ReadSource(line, nil)
	asked, _ := source.Last("race")
	if line.Bypass != "" || line.File == "-" || !IsTrue(asked.Value) ||
		!isOneOf(source.macros["universe"], "", "vanilla") ||
		source.macros["container_image"]+source.macros["docker_image"] != "" {
		return nil, false
	}
	for _, line := range []string{
		"executable = " + Escape(command[0]), "arguments = " + Escape(JoinWords(command[1:])),
		"transfer_executable = false", "output =", "error =",
	} {
		batch = append(batch, "-append", line)
	}
	return append(batch, "-maxjobs", "1"), true
}
