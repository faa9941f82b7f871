package gate

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// This file is for an array that is home's own job. Its tasks share one gate, whose Dialect.ID must give a task's name,
// as in 12_7. Each makes a folder of its own for its links as it begins, so a task that has none has left nothing.

// tally grows by a byte with each task that begins. It is only a hint, since appends over NFS may overwrite others.
const tally = "tally"

// HomeSuffix ends the name of the folder of home's own gate.
const HomeSuffix = ".home"

// IsHomes reports whether a folder is that of home's own job, or of one of its tasks.
func IsHomes(folder string) bool {
	return strings.HasSuffix(ArrayFolder(folder), HomeSuffix) || strings.HasSuffix(folder, Ungated)
}

// TaskFolder returns the folder of a task that begins behind its array's gate.
func TaskFolder(array string, index int) string { return fmt.Sprint(array, ".", index) }

// ArrayFolder is the reverse of TaskFolder. It returns any other folder as it is.
func ArrayFolder(folder string) string {
	if _, isTask := taskIndex(folder); isTask {
		return strings.TrimSuffix(folder, path.Ext(folder))
	}
	return folder
}

func taskIndex(folder string) (int, bool) {
	index, err := strconv.ParseUint(strings.TrimPrefix(path.Ext(folder), "."), 10, 30)
	return int(index), err == nil
}

// BegunTasks returns the tasks of an array that have a folder.
func BegunTasks(ctx context.Context, runner remote.Runner, array string) (job.Indices, error) {
	script := fmt.Sprintf(`[ ! -e %[1]s ] || find %[1]s/ -ignore_readdir_race -maxdepth 1 -name %[2]s -printf '%%f\0'`,
		shell.Quote(path.Dir(array)), shell.Quote(shell.EscapeGlob(path.Base(array))+".*"))
	listing, err := remote.Output(ctx, runner, remote.Command{Script: script})
	var indices []int
	for name := range strings.SplitSeq(string(listing), "\x00") {
		if index, isTask := taskIndex(name); isTask {
			indices = append(indices, index)
		}
	}
	return job.IndicesOf(indices...), err
}

// enterTask follows the settings of an array's gate, and makes them the task's.
const enterTask = `jr_array=$jr_folder jr_folder=$jr_folder.${jr_job#*_}
[[ $jr_stdout != "$jr_array"/* ]] || jr_stdout=$jr_folder/${jr_stdout##*/}
[[ $jr_stderr != "$jr_array"/* ]] || jr_stderr=$jr_folder/${jr_stderr##*/}
if [[ $1 != jr_keep ]]; then
  (umask 077; mkdir -p -- "$jr_folder" && ln -sf -- "$jr_array"/{env,setup,"log.$jr_job"} "$jr_folder/") || exit
  echo >>"$jr_array/` + tally + `"
fi
`

var taskField = regexp.MustCompile(`%[0-9]*[Aab]`)

// taskWord is patternWord for a task. It fills a name in as job.FillTask does.
func taskWord(p job.Pattern) string {
	field := func(width, letter string) string {
		value := map[string]string{"A": "${jr_job%_*}", "a": "${jr_job#*_}", "b": "${jr_job: -1}"}[letter]
		if width == "" || width == "0" {
			return `"` + value + `"`
		}
		return `"$(printf %0` + width + `d "` + value + `")"`
	}
	text := func(text string) (word string) {
		fields := taskField.FindAllString(text, -1)
		for i, plain := range taskField.Split(text, -1) {
			if word += shell.Quote(plain); i < len(fields) {
				last := len(fields[i]) - 1
				word += field(fields[i][1:last], fields[i][last:])
			}
		}
		return word
	}
	name := func(width int) string { return field(strconv.Itoa(width), "A") + "_" + field("", "a") }
	return p.Render(text, name, `"$jr_node"`)
}
