package gate

import (
	"fmt"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// ulimits gives, for each limit, the option of bash's ulimit and the size of its unit.
var ulimits = map[string]struct {
	option string
	unit   int64
}{
	"AS": {"-v", 1024}, "CORE": {"-c", 1024}, "CPU": {"-t", 1}, "DATA": {"-d", 1024}, "FSIZE": {"-f", 1024},
	"MEMLOCK": {"-l", 1024}, "NOFILE": {"-n", 1}, "NPROC": {"-u", 1}, "STACK": {"-s", 1024},
}

// limits writes soft limits as bash commands. As under Slurm, one above the node's hard limit becomes that.
func limits(all []job.Limit) string {
	var out strings.Builder
	for _, limit := range all {
		ulimit, known := ulimits[limit.Name]
		if !known {
			continue
		}
		value := "unlimited"
		if limit.Soft >= 0 {
			value = strconv.FormatInt(limit.Soft/ulimit.unit, 10)
		}
		fmt.Fprintf(&out, "ulimit -S %[1]s %s || ulimit -S %[1]s hard\n", ulimit.option, value)
	}
	return out.String()
}

// LimitWord returns a word for Dialect.OnLaunch that stands for a limit in force, as job.Limit would give it.
// It is empty for a limit that the gate does not set.
func LimitWord(name string) string {
	ulimit, known := ulimits[name]
	if !known {
		return ""
	}
	return fmt.Sprintf(`"$(soft=$(ulimit -S %s); [[ $soft == unlimited ]] && echo -1 || echo $((soft * %d)))"`,
		ulimit.option, ulimit.unit)
}
