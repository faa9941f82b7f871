package sbatch

import (
	"fmt"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// sbatch also reads the directives of PBS and LSF. These tables give, by letter, the option that each
// becomes; "" is one that sbatch ignores. A form that is not here keeps the job home.
var (
	pbsOptions = map[byte]string{
		'a': "begin", 'A': "account", 'd': "chdir", 'e': "error",
		'J': "array", 'M': "mail-user", 'N': "job-name", 'o': "output",
		'p': "nice", 'q': "partition", 't': "array", 'w': "chdir",
		'c': "", 'C': "", 'j': "", 'k': "", 'r': "", 'S': "", 'u': "",
	}
	pbsResources = map[string]string{
		"walltime": "time", "cput": "time", "pcput": "time", "mem": "mem", "file": "tmp", "nice": "nice",
		"arch": "", "host": "", "opsys": "", "other": "", "pmem": "", "pvmem": "", "software": "", "vmem": "",
	}
	lsfOptions = map[byte]string{
		'c': "chdir", 'e': "error", 'J': "job-name", 'm': "nodelist", 'o': "output", 'q': "partition", 'W': "time",
	}
)

// foreignOptions translates the words of all #PBS lines, or of all #BSUB lines.
func foreignOptions(kind string, words []string) (job.Options, error) {
	var options job.Options
	flags := map[string]job.Options{
		"#PBS-h":  {{Name: "hold", Bare: true}},
		"#PBS-V":  nil,
		"#PBS-I":  nil,
		"#PBS-z":  nil,
		"#BSUB-x": {{Name: "exclusive", Bare: true}},
	}
	for ; len(words) > 0; words = words[1:] {
		word := strings.Replace(words[0], "-cwd", "-c", 1)
		if flag, isFlag := flags[kind+word]; isFlag {
			options = append(options, flag...)
			continue
		}
		var translated job.Options
		known := len(word) > 2 || len(word) == 2 && len(words) > 1
		known = known && word[0] == '-'
		if known {
			value := word[2:]
			if value == "" {
				words = words[1:]
				value = words[0]
			}
			if kind == "#PBS" {
				translated, known = pbsOption(word[1], value)
			} else {
				translated, known = lsfOption(word[1], value)
			}
		}
		if !known {
			return nil, fmt.Errorf("jobrace does not know this form of %s %s", kind, word)
		}
		options = append(options, translated...)
	}
	return options, nil
}

func one(name, value string) job.Options {
	if name == "" {
		return nil
	}
	return job.Options{{Name: name, Value: value}}
}

func lsfOption(letter byte, value string) (job.Options, bool) {
	switch letter {
	case 'n':
		return one("ntasks", value[strings.IndexByte(value, ',')+1:]), true
	case 'M':
		// Releases differ on the unit of a bare number.
		return one("mem-per-cpu", value), !isNumber(value)
	}
	name, known := lsfOptions[letter]
	return one(name, value), known
}

func pbsOption(letter byte, value string) (job.Options, bool) {
	switch letter {
	case 'l':
		return pbsResourceList(value)
	case 'm':
		var types []string
		for i, name := range []string{"BEGIN", "END", "FAIL"} {
			if strings.ContainsAny(value, []string{"bB", "eE", "aA"}[i]) && !strings.ContainsAny(value, "nN") {
				types = append(types, name)
			}
		}
		if types == nil {
			return nil, true
		}
		return one("mail-type", strings.Join(types, ",")), true
	case 'W':
		dependency, found := strings.CutPrefix(value, "depend=")
		return one("dependency", dependency), found
	}
	name, known := pbsOptions[letter]
	return one(name, value), known
}

func pbsResourceList(list string) (options job.Options, known bool) {
	for item := range strings.SplitSeq(list, ",") {
		resource, value, _ := strings.Cut(item, "=")
		name, known := pbsResources[resource]
		translated := one(name, value)
		switch resource {
		case "mem", "file":
			translated = one(name, strings.TrimRight(value, "bB"))
		case "nodes", "select":
			translated, known = pbsNodes(resource, strings.Split(value, ":"))
		}
		if !known {
			return nil, false
		}
		options = append(options, translated...)
	}
	return options, true
}

// pbsNodes reads nodes=N[:ppn=N][:gpus=N] and select=N[:ncpus=N][:mpiprocs=N].
func pbsNodes(resource string, parts []string) (job.Options, bool) {
	options, counts := one("nodes", parts[0]), map[string]int{}
	nodes, err := strconv.Atoi(parts[0])
	for _, part := range parts[1:] {
		key, value, _ := strings.Cut(part, "=")
		counts[key], _ = strconv.Atoi(value)
		switch name := resource + ":" + key; {
		case counts[key] <= 0:
			return nil, false
		case name == "nodes:ppn":
			options = append(options, one("ntasks", strconv.Itoa(nodes*counts[key]))...)
		case name == "nodes:gpus":
			options = append(options, one("gpus-per-node", value)...)
		case name == "select:ncpus":
			options = append(options, one("mincpus", value)...)
		case name == "select:mpiprocs":
			options = append(options, one("ntasks-per-node", value)...)
		default:
			return nil, false
		}
	}
	if tasks := counts["mpiprocs"]; tasks > 0 && counts["ncpus"] > tasks {
		options = append(options, one("cpus-per-task", strconv.Itoa(counts["ncpus"]/tasks))...)
	}
	return options, err == nil
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }
