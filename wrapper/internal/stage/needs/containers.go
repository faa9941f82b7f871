package needs

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"jobrace/wrapper/internal/stage/placement"
)

var (
	containerTools = setOf("apptainer singularity docker podman podman-hpc")
	bindVariables  = setOf("APPTAINER_BIND APPTAINER_BINDPATH SINGULARITY_BIND SINGULARITY_BINDPATH")
	// containerOptions are those that take a value.
	containerOptions = setOf(`-B --bind --volume --mount -H --home -o --overlay -W --workdir --pwd --cwd --env
		--env-file --app -S --scratch --network --hostname --security --name --gpus --user --entrypoint --shm-size`)
	// dockerOptions take one only there.
	dockerOptions = setOf("-v -e -w -u -p")
)

// A container is the view of the files that a command in one has.
type container struct{ binds []bind }

type bind struct {
	outside word
	inside  string
}

// contain reads a container tool's options, its image and the command that runs inside.
func (r *reader) contain(tool string, args []word) {
	verb := slices.IndexFunc(args, func(w word) bool { return w.text[0] != '-' })
	if verb < 0 || !slices.Contains([]string{"exec", "run", "shell"}, args[verb].text) {
		r.arguments(args, use{})
		return
	}
	isDocker := tool != "apptainer" && tool != "singularity"
	outer, before, inner := r.container, r.software, &container{}
	defer func() { r.container, r.software = outer, before }()
	mount := func(list word) { inner.binds = append(inner.binds, r.binds(list)...) }
	for _, prefix := range []string{"APPTAINER_BIND", "SINGULARITY_BIND"} {
		for _, list := range slices.Concat(r.variable(prefix), r.variable(prefix+"PATH")) {
			// A site sets its own on each cluster.
			if list.text != r.login[prefix] && list.text != r.login[prefix+"PATH"] {
				mount(list)
			}
		}
	}
	var folder, variables []word
	rest := args[verb+1:]
	for len(rest) > 0 && rest[0].text[0] == '-' {
		option, text, hasValue := strings.Cut(rest[0].text, "=")
		if strings.HasPrefix(option, "-B") && len(option) > 2 {
			option, text, hasValue = "-B", rest[0].text[2:], true
		}
		if !hasValue && len(rest) > 1 && (containerOptions[option] || isDocker && dockerOptions[option]) {
			rest, text = rest[1:], rest[1].text
		}
		given := rest[0].with(text)
		switch rest = rest[1:]; {
		case text == "":
		case option == "--mount":
			mount(given.with(mountAsBind(text)))
		case slices.Contains([]string{"-B", "--bind", "-v", "--volume", "-H", "--home", "-o", "--overlay"}, option):
			mount(given)
		case option == "--pwd" || option == "--cwd" || isDocker && (option == "-w" || option == "--workdir"):
			folder = []word{given}
		case option == "--env" || option == "-e":
			variables = append(variables, given)
		case option == "--env-file" || option == "-W" || option == "--workdir":
			r.note(given, use{})
		}
	}
	if len(rest) == 0 {
		return
	}
	if !isDocker && !strings.Contains(rest[0].text, "://") {
		r.note(rest[0], use{isInput: true, unread: true})
	}
	r.subshell(func() {
		r.container, r.opaque = inner, true
		if folder != nil {
			r.changeFolder("cd", folder)
		}
		r.launchOptions(variables, true)
		r.nested(r.args, func() { r.launch(args[verb].text == "exec", rest[1:]) })
	})
}

// mountAsBind turns type=bind,src=A,dst=B into A:B.
func mountAsBind(mount string) string {
	var outside, inside string
	for field := range strings.SplitSeq(mount, ",") {
		switch key, text, _ := strings.Cut(field, "="); key {
		case "src", "source":
			outside = text
		case "dst", "destination", "target":
			inside = text
		}
	}
	return outside + ":" + inside
}

// binds notes the outer sides of a list such as /a:/in:ro,/b.
func (r *reader) binds(list word) (binds []bind) {
	for item := range strings.SplitSeq(list.text, ",") {
		outside, inside, _ := strings.Cut(item, ":")
		inside, _, _ = strings.Cut(inside, ":")
		w := list.with(r.withoutTilde(outside))
		r.note(w, use{Path: Path{Target: useOfKey(path.Base(inside)).Target, Partial: r.isRoot(w)}, unread: true})
		if !path.IsAbs(inside) {
			inside = w.text
		}
		for _, full := range r.resolve(w) {
			binds = append(binds, bind{outside: full, inside: path.Clean(inside)})
		}
	}
	return binds
}

// outside returns what a path is on the machine, and how sure that is. Any path that is not bound may be the image's,
// but for the user's own, which sites bind of their own accord.
func (r *reader) outside(w word) (outer word, isSure bool) {
	longest := 0
	for _, b := range r.container.binds {
		if rest, inside := placement.Inside(b.inside, w.text); inside && len(b.inside) > longest {
			longest, outer = len(b.inside), b.outside.with(path.Join(b.outside.text, rest))
		}
	}
	if longest > 0 {
		return outer, true
	}
	if isInside(r.Job.Dir, w.text) || isInside(r.home["HOME"], w.text) {
		return w, true
	}
	info := r.stat(r.nearest(w.text))
	return w, info != nil && os.Getuid() != 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
}
