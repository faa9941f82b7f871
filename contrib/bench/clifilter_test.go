//go:build testbed

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"jobrace/contrib/testbed"
)

// BenchmarkCliFilter times the real sbatch with the sites' plugin and without any, in turns.
func BenchmarkCliFilter(b *testing.B) {
	const pairs = 100
	l := newLab(b, "filter", "alpha", "beta")
	l.do("busy", "alpha", "beta")
	for name, folder := range map[string]string{"cli_filter": "/etc/slurm", "jobrace": "/usr/share/jobrace/slurm"} {
		text, err := os.ReadFile("../slurm/" + name + ".lua")
		if err == nil {
			err = l.Do(string(text), "root", "alpha", "install -D -m 644 /dev/stdin "+folder+"/"+name+".lua").Err()
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	l.do("root", "alpha", "ln -s "+testbed.Prefix+" /usr/lib/jobrace; "+
		"cd /etc/slurm; sed '$a CliFilterPlugins=lua' slurm.conf >filter.conf")
	l.run(`printf '#!/bin/bash\n#SBATCH --time=5\n#SBATCH --mem=100\npython3 train.py\n' >job.sh`)
	compare := func(l lab) {
		times := l.numbers(l.run(fmt.Sprintf(`
with() { SLURM_CONF=/etc/slurm/$1.conf timed /usr/bin/sbatch job.sh; sleep 0.02; }
for ((i = 0; i < %d; i++)); do
  if ((i %% 2)); then plain=$(with slurm); filtered=$(with filter)
  else filtered=$(with filter); plain=$(with slurm); fi
  echo $plain $filtered
done`, pairs)))
		plain, filtered := median(column(times, 0, 2))/1000, median(column(times, 1, 2))/1000
		l.ReportMetric(plain, "real-ms")
		l.ReportMetric(filtered/plain, "times-as-long")
	}
	b.Run("no federation file", func(b *testing.B) { compare(l.in(b)) })
	b.Run("racing", func(b *testing.B) {
		l := l.in(b)
		l.federate("", "", "beta")
		compare(l)
		if raced := strings.TrimSpace(l.run(countRaced)); raced != fmt.Sprint(pairs) {
			b.Fatal(raced, " jobs raced")
		}
	})
}
