package sbatch

import (
	"strings"
	"testing"

	"jobrace/shared/job"
)

func TestATaskHasItsOwnFileNames(t *testing.T) {
	for pattern, want := range map[string]string{
		"": "slurm-12_47.out", "%A/%3a.%b": "12/047.7", "%6A_%a": "000012_47",
		"%j.%x": "12_47.wrap", "100%%a%a": "100%a47", `\%a`: "%a",
	} {
		array := Resolve(ParseArgs([]string{"-a", "40-50%2", "--output=" + pattern, "--wrap=true"}), nil,
			Caller{Dir: "/p%a"}).Job
		array.ID = "12"
		task := Task(array, 47)
		if got := task.Stdout.Expand(task.ID, ""); got != "/p%a/"+want || array.Array.Throttle != 2 {
			t.Errorf("%q gives %q, want %q", pattern, got, want)
		}
	}
}

func TestAnArrayOfAnUnknownFormStaysHome(t *testing.T) {
	for _, text := range []string{"1-", "1-5%x", "%2", "5-1"} {
		why := Resolve(ParseArgs([]string{"-a", text, "--wrap=true"}), nil, Caller{Dir: "/"}).StaysHome
		if !strings.Contains(why, "--array") {
			t.Errorf("%q: %q", text, why)
		}
	}
}

func TestASelectionKnowsTasksFromTheirArrays(t *testing.T) {
	s := job.Select([]string{"1", "2_3", "2_[5-9:2]", "4_1", "4"})
	for name, want := range map[string]bool{
		"1":       true,
		"1_8":     true,
		"2":       true,
		"2_7":     true,
		"2_6":     false,
		"2_[1-3]": true,
		"4_2":     true,
		"3":       false,
		"21":      false,
	} {
		if s.Touches(name) != want {
			t.Errorf("%s is selected: %v", name, !want)
		}
	}
}

func FuzzTaskNames(f *testing.F) {
	f.Add("12_[1-9:4,3,20-22%2]")
	f.Fuzz(func(t *testing.T, name string) {
		// A long stepped range is spelt out, which would only be slow here.
		if strings.Contains(name, ":") && longestNumber(name) > 4 {
			return
		}
		id, tasks := job.SplitTasks(name)
		again, same := job.SplitTasks(job.JoinTasks(id, tasks))
		if !tasks.IsZero() && (again != id || !same.Without(tasks).IsZero() || same.Len() != tasks.Len()) {
			t.Errorf("%q has the tasks %s, and then %s", name, tasks, same)
		}
	})
}

func longestNumber(text string) (digits int) {
	for _, number := range strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }) {
		digits = max(digits, len(number))
	}
	return digits
}
