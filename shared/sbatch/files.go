package sbatch

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// noArrayIndex is what %a gives outside an array.
const noArrayIndex = 4294967294

// WithOptions returns the job as it is with further options for its first component, such as a site may have given it.
// Its name, folder and files follow them.
func WithOptions(j job.Job, later job.Options, user string) job.Job {
	j.Components = slices.Clone(j.Components)
	options := Override(j.Components[0].Options, later)
	j.Components[0].Options = options
	if name, set := options.Get("job-name"); set {
		j.Name = name
	}
	setFiles(&j, options, func() string { return user })
	return j
}

func setFiles(j *job.Job, options job.Options, user func() string) {
	j.Dir, _ = options.Get("chdir")
	if !filepath.IsAbs(j.Dir) {
		j.Dir = filepath.Join(j.SubmitDir, j.Dir)
	}
	j.Dir = filepath.Clean(j.Dir)
	file := func(option, fallback string) job.Pattern {
		name, _ := options.Get(option)
		switch {
		case strings.EqualFold(name, "none"):
			return job.DevNull
		case name == "" && fallback == "":
			return ""
		case name == "":
			name = fallback
		}
		pattern := string(reducePattern(name, j.Name, user, j.Array != nil))
		if !filepath.IsAbs(name) {
			pattern = filepath.Join(string(job.Literal(j.Dir)), pattern)
		}
		return job.Pattern(filepath.Clean(pattern))
	}
	output := "slurm-%j.out"
	if j.Array != nil {
		output = "slurm-%A_%a.out"
	}
	j.Stdin, j.Stdout, j.Stderr = file("input", ""), file("output", output), file("error", "")
	if j.Stderr == j.Stdout {
		j.Stderr = ""
	}
	j.Append = strings.HasPrefix(strings.ToLower(options.Value("open-mode")), "a")
}

// reducePattern fills in all of Slurm's filename pattern that is known at submission.
// It stops once the name is too long for any file.
func reducePattern(name, jobName string, user func() string, isArray bool) job.Pattern {
	if strings.Contains(name, `\`) {
		return job.Literal(strings.NewReplacer(`\\`, `\`, `\`, "").Replace(name))
	}
	var out job.Pattern
	for {
		before, rest, found := strings.Cut(name, "%")
		out += job.Pattern(before)
		if !found || len(out) > maxFileName {
			return out
		}
		field := strings.TrimLeft(rest, "0123456789")
		digits := rest[:len(rest)-len(field)]
		if field == "" {
			return out + job.Literal("%"+rest)
		}
		width, _ := strconv.Atoi(digits)
		width = min(width, 10)
		number := func(n int64) job.Pattern { return job.Pattern(fmt.Sprintf("%0*d", width, n)) }
		if isArray && strings.ContainsAny(field[:1], "Aab") {
			out, name = out+job.Pattern(fmt.Sprintf("%%%.0d%c", width, field[0])), field[1:]
			continue
		}
		switch field[0] {
		case 'j', 'J', 'A':
			out += job.Pattern(fmt.Sprintf("%%%.0dj", width))
		case 'N':
			out += "%N"
		case 'a':
			out += number(noArrayIndex)
		case 'b':
			out += number(noArrayIndex % 10)
		case 'n', 't':
			out += number(0)
		case 's':
			out += "batch"
		case 'x':
			out += job.Literal(jobName)
		case 'u':
			out += job.Literal(user())
		case '%':
			out += "%%"
		default:
			out += job.Literal("%" + digits + field[:1])
		}
		name = field[1:]
	}
}

// newerPattern reports whether a name has %r or %S, whose meaning depends on home's release.
func newerPattern(name string) bool {
	return newerField.MatchString(strings.ReplaceAll(name, "%%", ""))
}

var newerField = regexp.MustCompile(`%[0-9]*[rS]`)
