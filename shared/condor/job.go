package condor

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/shared/split"
)

const (
	vanillaUniverse = 5
	// defaultMemory is what condor_submit asks for from version 25.2.1, if neither the job nor the site says.
	defaultMemory = "128"
	// DockerScheme begins the name of an image in a registry.
	DockerScheme = "docker://"
	// IfNeeded is the should_transfer_files of a container job that names no files, until home's pool has been asked.
	IfNeeded = "IF_NEEDED"
)

// JobOf returns the job that an ad describes, and why it can run only at home, if that is so.
// The ad must have been made with a Marker's lines.
func JobOf(ad Ad, source Source) (j job.Job, staysHome string) {
	program := cmp.Or(ad.Text("Cmd"), ad.Text("DockerImage"), ad.Text("ContainerImage"))
	j = job.Job{
		ID:      ad.ID(),
		Name:    cmp.Or(ad.Text("JobBatchName"), path.Base(program)),
		Dialect: job.HTCondor,
		Dir:     path.Clean(ad.Text("Iwd")),
		Args:    splitWords(ad.Text("Arguments")),
		Env:     splitWords(ad.Text("Environment")),
	}
	if !ad.Has("Arguments") {
		j.Args = strings.Fields(ad.Text("Args"))
	}
	if !ad.Has("Environment") {
		j.Env = split.At(ad.Text("Env"), ";")
	}
	stream := func(attribute string) job.Pattern {
		return job.Literal(Absolute(j.Dir, cmp.Or(ad.Text(attribute), string(job.DevNull))))
	}
	j.Stdout, j.Stderr = stream("Out"), stream("Err")
	if j.Stdout == j.Stderr {
		j.Stderr = ""
	}
	if stdin := stream("In"); stdin != job.DevNull {
		j.Stdin, j.Inputs = stdin, []string{stdin.Expand("", "")}
	}
	d := commandsOf(ad, source)
	declareFiles(&j, d, ad)
	j.Components = []job.Component{{Options: d.Commands()}}
	if j.Sandboxed() {
		// A stream that is not passed on while the job runs comes back as an output file.
		remaps := SplitRemaps(ad.Text("TransferOutputRemaps"))
		remapped := func(attribute string, name job.Pattern) job.Pattern {
			to := Remapped(remaps, ad.Text(attribute))
			if name == "" || to == ad.Text(attribute) || IsURL(to) || ad.Is("Stream"+attribute) {
				return name
			}
			return job.Literal(Absolute(j.Dir, to))
		}
		j.Stdout, j.Stderr = remapped("Out", j.Stdout), remapped("Err", j.Stderr)
	}
	return j, whyHome(ad, j)
}

func commandsOf(ad Ad, source Source) *Description {
	d := &Description{}
	for _, k := range keywords {
		value := ad.Expression(k.attribute)
		if k.isText {
			value = Unquote(value)
		}
		switch {
		case !ad.Has(k.attribute) || value == k.usual && value != "":
		case k.class == Credential:
			d.Set(k.name, "")
		default:
			d.Set(k.name, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ad)) {
		resource, isRequest := strings.CutPrefix(name, "request")
		switch {
		case isRequest && !strings.HasPrefix(name, "requested") && Canonical(name) == name && resource != "":
			d.Set("request_"+resource, ad[name].Expression)
		case source.isUnknown(name):
			d.Set(ad[name].Name, ad[name].Expression)
		case source.isCustom(name):
			d.Set("+"+ad[name].Name, ad[name].Expression)
		}
	}
	if getenv := strings.ToLower(ad.Text(GetenvAttribute)); IsTrue(getenv) {
		d.Set("getenv", "true")
	}
	if d.Get("request_memory") == defaultMemory && !source.asksForMemory() {
		d.Unset("request_memory")
	}
	requestTheMost(d, ad)
	removeDefaults(d)
	return d
}

// removeDefaults takes out what condor_submit derived from other commands, and would derive again.
func removeDefaults(d *Description) {
	if strings.Contains(d.Get("request_memory"), "ImageSize + 1023") {
		d.Unset("request_memory")
	}
	if strings.Contains(d.Get("request_disk"), "TransferInputSizeMB") {
		d.Unset("request_disk")
	}
	replace := func(name, value string) {
		d.Unset(name)
		if value != "" {
			d.Set(name, value)
		}
	}
	derived := regexp.MustCompile(`(^| && )\w+ [<>]= GPUsM(in|ax)\w+`)
	replace("require_gpus", strings.TrimPrefix(derived.ReplaceAllString(d.Get("require_gpus"), ""), " && "))

	retries := regexp.MustCompile(`^NumJobCompletions > JobMaxRetries \|\| ExitCode =\?= \w+` +
		`(?: \|\| ExitCode =\?= (\d+))?(?: \|\| (.*))?$`)
	if match := retries.FindStringSubmatch(d.Get("on_exit_remove")); match != nil {
		replace("retry_until", match[1])
		replace("on_exit_remove", match[2])
	}
}

// systemFolders hold programs and images of which each cluster has its own.
var systemFolders = []string{"/bin/", "/sbin/", "/usr/", "/lib/", "/cvmfs/"}

// declareFiles settles whether the job runs in a sandbox, and lists its inputs and outputs.
//
// A job that leaves transfer to HTCondor and names no files counts on its folder, so it gets that instead.
func declareFiles(j *job.Job, d *Description, ad Ad) {
	program, contained := ad.Text("Cmd"), ad.Is("WantDocker") || ad.Is("WantContainer")
	mode := ad.Text("ShouldTransferFiles")
	namesOutputs := ad.Has("TransferOutput") || ad.Has("TransferOutputRemaps") ||
		ad.Has("OutputDestination") || ad.Has("OutputDirectory") || ad.Is("WantFTOnCheckpoint")
	declares := ad.Has("TransferInput") || allInputs(ad) != "" || namesOutputs
	if mode == "YES" || mode == IfNeeded && (declares || contained) {
		d.Set("should_transfer_files", "YES")
	}
	// Outside the docker universe, docker_image leaves the choice of the runtime to the slot.
	if ad.Is("WantContainer") && d.Get("docker_image") != "" {
		d.Set("container_image", Image(d.Commands()))
		d.Unset("docker_image")
	}
	j.Script = []byte("#!/bin/sh\n")
	if d.Get("transfer_executable") != "false" && program != "" || !contained {
		program = Absolute(j.Dir, program)
	}
	if !contained {
		j.Script = append(j.Script, shell.Quote(program)+` "$@"`+"\n"...)
	}
	if d.Get("transfer_executable") != "false" && program != "" && !hasPrefix(program, systemFolders) {
		j.Inputs = append(j.Inputs, program)
	}
	d.Set("executable", program)

	var inputs []string
	for _, name := range SplitFiles(allInputs(ad)) {
		if !IsURL(name) {
			j.Inputs = append(j.Inputs, Absolute(j.Dir, name))
		}
		// The folders above the job's own may lie otherwise on a peer.
		if strings.HasPrefix(path.Clean(name), "..") {
			name = Absolute(j.Dir, name) + name[len(strings.TrimRight(name, "/")):]
		}
		// condor_submit adds an image that is a file to the inputs, and keeps only its base name.
		if image := d.Get("container_image"); image != "" && !IsURL(image) && path.Base(name) == path.Base(image) {
			if !IsURL(name) {
				name = Absolute(j.Dir, name)
			}
			d.Set("container_image", name)
			continue
		}
		inputs = append(inputs, name)
	}
	d.Unset("transfer_input_files")
	if inputs != nil {
		d.Set("transfer_input_files", strings.Join(inputs, ","))
	}
	if contained && mode == IfNeeded && inputs == nil && !namesOutputs && !IsTransferURL(d.Get("container_image")) {
		d.Set("should_transfer_files", IfNeeded)
	}
	j.Outputs = outputsOf(j.Dir, d)
}

func outputsOf(dir string, d *Description) (outputs []string) {
	remaps := SplitRemaps(d.Get("transfer_output_remaps"))
	for _, remap := range remaps {
		if !IsURL(remap.To) {
			outputs = append(outputs, Absolute(dir, remap.To))
		}
	}
	if folder := d.Get("output_directory"); folder != "" {
		return append(outputs, Absolute(dir, folder))
	}
	for _, name := range SplitFiles(d.Get("transfer_output_files")) {
		landing := Landing(name, d.Get("preserve_relative_paths") == "true")
		if landing != "." && Remapped(remaps, landing) == landing {
			outputs = append(outputs, Absolute(dir, landing))
		}
	}
	return outputs
}

var cronAttributes = []string{"CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek"}

func whyHome(ad Ad, j job.Job) string {
	names := slices.Concat(j.Inputs, j.Outputs, []string{string(j.Stdout), string(j.Stderr)})
	keptThere := func(stream, transfer string) bool {
		return ad.Expression(transfer) == "false" && ad.Text(stream) != string(job.DevNull) && j.Sandboxed()
	}
	switch {
	case ad.Int("JobUniverse") != vanillaUniverse || ad.Is("WantParallelScheduling"):
		return "only the vanilla, container and docker universes race"
	case ad.Has("DeferralTime") || slices.ContainsFunc(cronAttributes, ad.Has):
		return "it is to start at a set time"
	case ad.Has("IsNoopJob"):
		return "it sets noop_job"
	case mayBeSkipped(ad, j):
		return "its outputs are newer than its inputs, so skip_if_dataflow has home skip it"
	case ad.Has("TransferPlugins"):
		return "it brings its own transfer_plugins"
	case Image(j.Components[0].Options) != "" && !j.Sandboxed():
		return "a container job races only with should_transfer_files = YES"
	case keptThere("In", "TransferIn") || keptThere("Out", "TransferOut") || keptThere("Err", "TransferErr"):
		return "its input, output or error is a file of the execute node"
	case slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "$$(") }):
		return "the name of one of its files holds $$(), which only a match fills in"
	}
	return ""
}

// Image returns a job's container image, or nothing.
func Image(options job.Options) string {
	if image, set := options.Get("docker_image"); set {
		return DockerScheme + strings.TrimPrefix(image, DockerScheme)
	}
	return options.Value("container_image")
}

// IsTransferURL reports whether an image is fetched by a transfer plugin, and not by the container's runtime.
func IsTransferURL(image string) bool {
	return IsURL(image) && !hasPrefix(image, []string{DockerScheme, "oras://"})
}

// FillsInAtMatch reports whether the job's arguments or variables hold $$(), which HTCondor replaces at a match.
func FillsInAtMatch(j job.Job) bool {
	return slices.ContainsFunc(slices.Concat(j.Args, j.Env), func(word string) bool {
		return strings.Contains(word, "$$(")
	})
}
