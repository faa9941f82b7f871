package sbatch

import (
	"strconv"
	"strings"
)

// Minutes reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, and rounds up as Slurm does.
// Anything else, and zero, is no limit.
func Minutes(text string) (minutes int, limited bool) {
	days, clock, hasDays := strings.Cut(text, "-")
	if !hasDays {
		days, clock = "0", text
	}
	fields := append([]string{days}, strings.Split(clock, ":")...)
	units := []int{86400, 3600, 60, 1}
	if !hasDays && len(fields) < len(units) {
		units = []int{86400, 60, 1}
	}
	var seconds int
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 31)
		if err != nil || i >= len(units) {
			return 0, false
		}
		seconds += int(n) * units[i]
	}
	return (seconds + 59) / 60, seconds > 0
}
