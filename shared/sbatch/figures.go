package sbatch

import (
	"strconv"
	"strings"
	"time"
)

// FigureFields are the fields of sacct that only the cluster which ran a job can fill. Every release since 22.05 has
// them. The first tells a row apart, and the last is the only one that may hold any text.
var FigureFields = strings.Fields(`jobid state exitcode derivedexitcode start end elapsed elapsedraw suspended
	timelimit timelimitraw nodelist nnodes ncpus ntasks layout alloccpus allocnodes alloctres cputime cputimeraw
	totalcpu usercpu systemcpu avecpu mincpu mincpunode mincputask consumedenergy consumedenergyraw
	avecpufreq reqcpufreq reqcpufreqmin reqcpufreqmax reqcpufreqgov
	averss maxrss maxrssnode maxrsstask avevmsize maxvmsize maxvmsizenode maxvmsizetask
	avepages maxpages maxpagesnode maxpagestask avediskread maxdiskread maxdiskreadnode maxdiskreadtask
	avediskwrite maxdiskwrite maxdiskwritenode maxdiskwritetask
	tresusageinave tresusageintot tresusageinmax tresusageinmaxnode tresusageinmaxtask
	tresusageinmin tresusageinminnode tresusageinmintask
	tresusageoutave tresusageouttot tresusageoutmax tresusageoutmaxnode tresusageoutmaxtask
	tresusageoutmin tresusageoutminnode tresusageoutmintask jobname`)

// Units are the letters that follow an amount, each 1024 or 1000 times the last.
const Units = "KMGTP"

// Amount reads a number such as 1.50G. unit counts from 1 for K, and is 0 if there is no letter.
func Amount(text string) (number float64, unit int, valid bool) {
	digits := strings.TrimRight(text, Units)
	if letter := text[len(digits):]; letter != "" {
		unit = strings.Index(Units, letter) + 1
	}
	number, err := strconv.ParseFloat(digits, 64)
	return number, unit, err == nil
}

// MemoryIn returns the bytes that a list such as cpu=2,mem=4G gives, or 0.
func MemoryIn(tres string) int64 {
	_, value, _ := strings.Cut(","+tres, ",mem=")
	value, _, _ = strings.Cut(value, ",")
	number, unit, _ := Amount(value)
	return int64(number * float64(int64(1)<<(10*unit)))
}

// CPUTime reads [D-][HH:]MM:SS[.mmm], and anything else as 0.
func CPUTime(text string) (total time.Duration) {
	if days, rest, hasDays := strings.Cut(text, "-"); hasDays {
		n, _ := strconv.Atoi(days)
		total, text = time.Duration(n)*24*time.Hour, rest
	}
	var clock time.Duration
	for part := range strings.SplitSeq(text, ":") {
		seconds, _ := time.ParseDuration(part + "s")
		clock = 60*clock + seconds
	}
	return total + clock
}
