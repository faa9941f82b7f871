package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

// A sibling is one submission as the pool is to get it. It takes one of three forms:
//
//	native   an HTCondor job with a sandbox, as it is, behind the transfer gate
//	shared   a job that needs its folder, under the gate's script, on slots that share the access point's files
//	carried  such a job on a pool without those: its folder goes along, behind the transfer gate
type sibling struct {
	backend.Submission
	cluster     string
	site        site
	description *condor.Description
	// files go into the attempt's folder, and preparation is then run there.
	files       map[string]string
	preparation string
	// defaultMemory is the request in MiB, if it is home's default and not the user's word.
	defaultMemory int
}

// reserved are the commands that the gate and the agent rely on.
var reserved = strings.Fields(`executable arguments args environment env initialdir initial_dir input output error
	log universe queue hold should_transfer_files transfer_executable transfer_input_files transfer_output_files
	transfer_output_remaps transfer_plugins want_io_proxy +wantioproxy +transferinput +transferplugins
	+shouldtransferfiles +cmd +requirements +managed noop_job max_materialize race`)

func (h *htcondor) prepare(
	ctx context.Context, cluster backend.Cluster, submission backend.Submission,
) (*sibling, error) {
	s := &sibling{
		Submission:  submission,
		cluster:     cluster.Name,
		description: &condor.Description{},
		files:       map[string]string{},
	}
	if err := s.translate(); err != nil {
		return nil, backend.Refused(err)
	}
	p := h.pool(cluster)
	var err error
	if s.site, err = p.site(ctx, cluster); err != nil {
		return nil, err
	}
	if err := p.checkCommands(ctx, cluster, s.description); err != nil {
		return nil, err
	}
	if err := s.fitMemory(ctx, cluster, p); err != nil {
		return nil, err
	}
	demands, form := demandsOf(s.description), s.share
	switch {
	case s.Job.Dialect == job.HTCondor && s.Job.Sandboxed():
		form = s.keepNative
	case s.Job.Dialect == job.HTCondor && condor.Image(s.Job.Components[0].Options) != "":
		return nil, backend.Refused(errors.New("at home the job's container sees its folder, and there it would not; " +
			"if it needs only the files that it names, say should_transfer_files = YES"))
	case s.site.sharing == "":
		form = s.carry
	}
	if err := s.describe(form); err != nil {
		return nil, backend.Refused(err)
	}
	if s.files[gateProgram] != "" {
		if err := p.barred(); err != nil {
			return nil, err
		}
		if !s.site.urls {
			return nil, backend.Refused(errors.New(gateRefused +
				"its access point forbids transfer plugins (ENABLE_URL_TRANSFERS)"))
		}
		demands = append(demands, demand{
			"HasJobTransferPlugins && HasIOProxy && " + allowsPlugins,
			"the gate, which needs a transfer plugin of the job's own, and chirp",
		})
	}
	if !s.AsHome && !slices.Contains(s.Assume, "*") && !slices.Contains(s.Assume, "slots") {
		err = p.checkMatch(ctx, cluster, demands)
	}
	return s, err
}

// fitMemory lowers a default amount of memory to that of the pool's largest slot.
func (s *sibling) fitMemory(ctx context.Context, cluster backend.Cluster, p *pool) error {
	if s.description.Get("request_memory") != fmt.Sprint(s.defaultMemory, "M") {
		return nil
	}
	text, err := p.recall(ctx, cluster, "condor_status -af 'TotalSlotMemory ?: Memory' | sort -n | tail -n 1")
	if largest, _ := strconv.Atoi(text); largest > 0 && largest < s.defaultMemory {
		s.description.Set("request_memory", fmt.Sprint(largest, "M"))
	}
	return err
}

// translate sets the commands that say what the job asks for.
func (s *sibling) translate() error {
	var configured job.Options
	for _, line := range s.Options {
		command, err := condor.ParseCommand(line)
		if err != nil {
			return fmt.Errorf("its `options` in the federation file: %w", err)
		}
		if slices.Contains(reserved, strings.ToLower(command.Name)) {
			return fmt.Errorf("%s cannot be among a pool's options: remove it from the federation file", command.Name)
		}
		configured = append(configured, command)
	}
	var err error
	switch {
	case len(s.Job.Components) != 1:
		return errors.New("a pool cannot run a heterogeneous job")
	case s.Job.Dialect == job.HTCondor:
		err = s.copyCommands(configured)
	case s.Job.Dialect == job.Slurm:
		err = s.translateSlurm()
	default:
		return errors.New("only an HTCondor or a Slurm job can go to this pool")
	}
	for _, command := range configured {
		s.description.SetVerbatim(command.Name, command.Value)
	}
	return err
}

func (s *sibling) copyCommands(configured job.Options) error {
	ownCredential := slices.ContainsFunc(configured, func(o job.Option) bool {
		return condor.ClassOf(o.Name) == condor.Credential || o.Name == "use_x509userproxy" || o.Name == "use_scitokens"
	})
	for _, command := range condor.Drop(s.Job.Components[0].Options, s.Drop) {
		switch class := condor.ClassOf(command.Name); {
		case class == condor.Credential && !ownCredential:
			return fmt.Errorf("the job needs a credential (%s), and those do not travel; "+
				"name the pool's own under `options`, or `drop: [%[1]s]`", command.Name)
		case class == condor.HomeOnly && !configured.Has(command.Name):
			return fmt.Errorf("the job's %s means something only at home; "+
				"if it can do without that here, `drop: [%[1]s]`", command.Name)
		case class == condor.Unknown:
			return condor.UnknownError(command)
		case class == condor.Credential:
		default:
			s.description.Set(command.Name, condor.Spelt(command))
		}
	}
	return nil
}

// describe completes the description in one of the three forms.
func (s *sibling) describe(form func() error) error {
	d := s.description
	if d.Get("getenv") == "true" && (s.site.sharing == "" || !s.site.wholeEnvironment) {
		// The login's other variables say nothing true of such nodes, or may not go to them.
		d.Set("getenv", "PATH, USER, LOGNAME, LANG")
		if s.site.sharing != "" {
			d.Set("getenv", "PATH, USER, LOGNAME, LANG, HOME")
		}
	}
	if d.Get("batch_name") == "" {
		d.Set("batch_name", strings.Map(func(r rune) rune {
			if r < ' ' || r == '"' || r == '\\' {
				return '_'
			}
			return r
		}, s.Job.Name))
	}
	d.Set("log", gate.JournalPath(s.Folder))
	d.Set("notification", "never")
	// The checks would empty the output files, which may be the winner's.
	d.Set("skip_filechecks", "true")
	d.Set("+"+attemptAttribute, condor.Quote(tagOf(s.Folder)))
	// A router's copy would have the attempt's folder and tag, but another id, and perhaps no way to its gate.
	d.Set("+Managed", condor.Quote(condor.Unroutable))
	if err := form(); err != nil {
		return err
	}
	if s.AsHome && s.Job.Components[0].Options.Value("begin") == sbatch.ParkingTime {
		d.Set("+MaxHosts", "0")
	}
	text, err := d.Text()
	s.files[descriptionFile] = text
	return err
}

// setStream names a file by a pattern, which for home's own job holds the id that it is about to get.
func (s *sibling) setStream(command string, name job.Pattern) error {
	if name.Expand("", "a") != name.Expand("", "b") {
		return fmt.Errorf("the job's %s is named after its node, which is not known in time there", command)
	}
	id := func(width int) string { return fmt.Sprintf("%0*s", width, s.Job.ID) }
	if s.AsHome {
		id = func(int) string { return ownID }
	}
	s.description.SetVerbatim(command, name.Render(condor.Escape, id, ""))
	return nil
}

const ownID = "$(Cluster).$(Process)"
