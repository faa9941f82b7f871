//go:build testbed

package bench

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// install makes an environment from conda-forge in the share, for use at a prefix.
func (l lab) install(name, prefix, specs string) {
	cmd := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Join(l.Share, name),
		"--relocate-prefix", prefix, "--override-channels", "--channel", "conda-forge")
	cmd.Args = append(cmd.Args, strings.Fields(specs)...)
	if output, err := cmd.CombinedOutput(); err != nil {
		l.Fatalf("%v: %s", err, output)
	}
}

// packing is the usual way by hand, at its quickest: without compression.
const packing = `pack() {
  /opt/share/pack/bin/conda-pack -q -p ~/env -o /tmp/env.tar --ignore-missing-files 2>/dev/null
  scp -q /tmp/env.tar beta:
  ssh beta 'mkdir packed; tar -xf env.tar -C packed; packed/bin/python packed/bin/conda-unpack'
}
sync; timed pack`

// BenchmarkEnvironment gives the time from a job's submission to its peer's having a large environment, over that of
// conda-pack, scp and conda-unpack; the same time for a second job; and the agent's peak memory.
func BenchmarkEnvironment(b *testing.B) {
	l := newLab(b, "environment", "alpha", "beta")
	l.install("pack", "/opt/share/pack", "conda-pack")
	l.install("env", "/home/ada/env",
		"python=3.13 libblas=*=*mkl scipy pandas scikit-learn matplotlib-base sympy statsmodels astropy-base "+
			"plotly bokeh networkx")
	l.federate("head_start: 0s\nmax_send: 4GiB\nmax_files: 100000", "", "beta")
	l.do("busy", "alpha")
	size := l.numbers(l.run(`cp -a /opt/share/env ~; du -sb ~/env | cut -f 1; find ~/env -type f | wc -l`))
	entering := func() float64 {
		log := l.run(`sync; id=$(sbatch --parsable --wait --wrap '~/env/bin/python -c "import numpy"')
grep " job=$id " ~/.local/state/jobrace/*/agent.log`)
		times := regexp.MustCompile(`planning=(\S+) sending=(\S+)`).FindStringSubmatch(log)
		planning, _ := time.ParseDuration(times[1])
		sending, _ := time.ParseDuration(times[2])
		return (planning + sending).Seconds()
	}
	first, second := entering(), entering()
	peak := l.numbers(l.run(`pid=$(jobrace agent status | sed -n 's/.*, pid \([0-9]*\).*/\1/p')
awk '/VmHWM/ { print $2 }' /proc/$pid/status`))[0]
	theirs := l.numbers(l.run(packing))[0] / 1e6
	b.ReportMetric(size[0]/1e9, "GB")
	b.ReportMetric(size[1], "files")
	b.ReportMetric(first, "first-s")
	b.ReportMetric(first/theirs, "first/conda-pack")
	b.ReportMetric(second, "second-s")
	b.ReportMetric(peak/1024, "agent-MiB")
}
