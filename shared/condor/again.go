package condor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// HomeCommands returns the commands of a job's description that JobOf leaves out, since no peer gets them.
// The ad must have been made with a Marker's lines.
func HomeCommands(ad Ad) job.Options {
	d := &Description{}
	for _, k := range []keyword{
		{name: "log", attribute: "UserLog"},
		{name: "batch_name", attribute: "JobBatchName"},
		{name: "notify_user", attribute: "NotifyUser"},
		{name: "accounting_group", attribute: "AcctGroup"},
		{name: "accounting_group_user", attribute: "AcctGroupUser"},
		{name: "rank", attribute: "Rank"},
		{name: "x509userproxy", attribute: "x509userproxy"},
		{name: "should_transfer_files", attribute: "ShouldTransferFiles"},
		{name: "getenv", attribute: GetenvAttribute},
		{name: "race_clusters", attribute: ClustersAttribute},
		{name: "race_send", attribute: SendAttribute},
		{name: "race_fetch", attribute: FetchAttribute},
		{name: "race_retry", attribute: RetryAttribute},
	} {
		if value := Unquote(ad.Expression(k.attribute)); value != "" {
			d.Set(k.name, value)
		}
	}
	if when := ad.Int("JobNotification"); when > 0 && when <= 3 {
		d.Set("notification", []string{"always", "complete", "error"}[when-1])
	}
	return d.Commands()
}

// UnlessParked begins the requirements and the periodic policy of a job that has been parked.
const UnlessParked = "JobraceParked =!= true &&"

// AsSubmitted takes out of a placeholder's ad the edits that JobOf would take for the user's.
func AsSubmitted(ad Ad) Ad {
	ad = maps.Clone(ad)
	delete(ad, "isnoopjob")
	for name, attribute := range ad {
		if own, isGuarded := strings.CutPrefix(attribute.Expression, UnlessParked); isGuarded {
			attribute.Expression = strings.TrimSpace(own)
			ad[name] = attribute
		}
	}
	return ad
}

// Describe returns the description with which home queues a job as it did before. home holds its HomeCommands, and
// explicit those of its variables that getenv does not bring.
func Describe(j job.Job, home job.Options, explicit []string) (*Description, error) {
	d := &Description{}
	for _, command := range j.Components[0].Options {
		switch class := ClassOf(command.Name); {
		case class == Credential && !home.Has(command.Name):
			return nil, fmt.Errorf("job %s needs a credential (%s) that only its own description can ask for",
				j.ID, command.Name)
		case class == Unknown:
			d.Set("+"+command.Name, command.Value)
		case class == HomeOnly:
			d.Set(command.Name, Unquote(command.Value))
		default:
			d.Set(command.Name, Spelt(command))
		}
	}
	for _, command := range home {
		d.Set(command.Name, command.Value)
	}
	d.SetUniverse()
	d.Set("initialdir", j.Dir)
	d.Set("arguments", JoinWords(j.Args))
	d.Set("environment", JoinWords(explicit))
	d.Set("input", j.Stdin.Expand(j.ID, ""))
	d.Set("output", j.Stdout.Expand(j.ID, ""))
	d.Set("error", cmp.Or(j.Stderr, j.Stdout).Expand(j.ID, ""))
	return d, nil
}

// SetUniverse sets the one that the job's image calls for, if it has an image.
func (d *Description) SetUniverse() {
	switch {
	case d.Get("docker_image") != "":
		d.Set("universe", "docker")
	case d.Get("container_image") != "":
		d.Set("universe", "container")
	}
}

// Spelt returns the value of a job's option as a description has it. Some pools insist on a unit.
func Spelt(command job.Option) string {
	if command.Name == "transfer_output_remaps" || command.Name == "transfer_output_files" && command.Value == "" {
		return `"` + command.Value + `"`
	}
	if _, err := strconv.Atoi(command.Value); err == nil {
		return command.Value + UnitOf(command.Name)
	}
	return command.Value
}

// UnitOf returns the unit of a command's bare numbers, if they have one.
func UnitOf(command string) string {
	return map[string]string{"request_memory": "M", "gpus_minimum_memory": "M", "request_disk": "K"}[command]
}

// Shape is the same for the jobs that can share a cluster. A job that lacks a command would inherit it from the first,
// and some commands are read before a job has its number.
func (d *Description) Shape() string {
	var shape []string
	for _, command := range d.commands {
		isEarly := slices.Contains([]string{"universe", "getenv", "race_clusters"}, command.Name)
		if isEarly || command.Value == "" || command.Value == `""` {
			shape = append(shape, command.Name+"="+command.Value)
		} else {
			shape = append(shape, command.Name)
		}
	}
	return strings.Join(shape, "\n")
}

// Cluster returns the description of several jobs that have one Shape. It has one queue statement, since later
// releases of HTCondor take no more.
func Cluster(jobs []*Description) (string, error) {
	all := &Description{}
	for i, command := range jobs[0].commands {
		if !slices.ContainsFunc(jobs, func(d *Description) bool { return d.commands[i] != command }) {
			all.Set(command.Name, command.Value)
			continue
		}
		for process, d := range jobs {
			own := job.Option{Name: fmt.Sprintf("jobrace_%d_%d", i, process), Value: d.commands[i].Value}
			all.commands = append(all.commands, own)
		}
		all.SetVerbatim(command.Name, fmt.Sprintf("$(jobrace_%d_$(Process))", i))
	}
	text, err := all.Text()
	return fmt.Sprintln(strings.TrimSpace(text), len(jobs)), err
}
