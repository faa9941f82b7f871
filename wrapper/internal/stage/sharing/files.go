package sharing

import (
	"bytes"
	"debug/elf"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"jobrace/shared/smallfile"
	"jobrace/shared/split"
)

var (
	shellExtensions   = strings.Fields(".sh .bash .slurm .sbatch .job")
	programExtensions = strings.Fields(".py .r .jl .pl .rb .js .m .lua")
	settingExtensions = strings.Fields(".yaml .yml .toml .cfg .ini .conf .json .env")
	systemFolders     = strings.Fields("/usr /bin /sbin /etc")
	interpreter       = regexp.MustCompile(`^(python[\d.]*|torchrun|Rscript|R|julia|perl|ruby|node)$`)
	setting           = regexp.MustCompile(`^[-+\w.]+=`)
)

// arguments reads the code among a command's words, and notes the databases that that code does not account for.
func (r *reader) arguments(words []string, input string) {
	ties, interpreted := len(r.Ties), false
	var values []string
	for i, word := range words {
		rest, previous := words[i+1:], words[max(i-1, 0)]
		switch {
		case !r.afford(len(word)):
		case interpreter.MatchString(path.Base(word)):
			interpreted = true
		case interpreted && (previous == "-c" || previous == "-e"):
			r.nested(r.file, words[i:], func() { r.program(word) })
		case interpreted && previous == "-m":
			r.follow(r.findModule(word+".__main__", r.cwd), rest, false)
			r.follow(r.findModule(word, r.cwd), rest, false)
		case i == 0 && !strings.Contains(word, "/"):
			r.follow(r.lookPath(word), rest, false)
		case !r.findURLs(word, false):
			word = word[len(setting.FindString(word)):]
			r.name(word)
			r.follow(word, rest, false)
			values = append(values, word)
		}
	}
	if interpreted && input != "" {
		r.nested(r.file, words[max(slices.Index(words, "-"), 0):], func() { r.program(input) })
	}
	r.findDatabases(values, ties, true)
}

// findDatabases takes a database that is only named for one that is written,
// unless it fits a query among the ties from the given one on.
func (r *reader) findDatabases(names []string, from int, byName bool) {
	for _, name := range names {
		if !r.isDatabase(name, byName) {
			continue
		}
		full := pattern(r.absolute(name))
		queries := func(t Tie) bool { return t.Use == Queries && alike(t.Path, full) }
		r.tie(useOf(slices.ContainsFunc(r.Ties[from:], queries)), name)
	}
}

func (r *reader) lookPath(command string) string {
	for _, folder := range filepath.SplitList(r.variables["PATH"]) {
		if full := r.absolute(path.Join(folder, command)); r.afford(0) && r.isUsers(full) != nil {
			return full
		}
	}
	return ""
}

// isUsers returns nil unless the file is part of the user's project. Installed software locks its own caches,
// of which each cluster has one.
func (r *reader) isUsers(full string) os.FileInfo {
	info, err := os.Stat(full)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if inside(r.dir, full) || slices.Contains(r.job.Inputs, full) {
		return info
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	installed := strings.Contains(full, "/.") || strings.Contains(full, "conda") ||
		slices.ContainsFunc(systemFolders, func(folder string) bool { return inside(folder, full) })
	if !known || int(stat.Uid) != os.Getuid() || installed {
		return nil
	}
	return info
}

// follow reads a file if it is code or settings.
func (r *reader) follow(name string, args []string, sourced bool) {
	full := r.absolute(name)
	key := strings.Join(append([]string{full, r.cwd}, args...), "\n")
	if name == "" || !isKnown(full) || !r.afford(len(key)) || r.seen[key] {
		return
	}
	r.seen[key] = true
	info := r.isUsers(full)
	if info == nil {
		return
	}
	header, extension := start(full, info), strings.ToLower(path.Ext(full))
	isCode := sourced || bytes.HasPrefix(header, []byte("#!")) ||
		slices.Contains(slices.Concat(shellExtensions, programExtensions, settingExtensions), extension)
	r.nested(full, append([]string{full}, args...), func() {
		switch {
		case bytes.HasPrefix(header, []byte(elf.ELFMAG)):
			r.compiled(full, args)
		case sourced:
			r.shell(r.load(full))
		case isCode:
			r.subshell(func() { r.text(r.load(full), extension) })
		}
	})
}

func (r *reader) load(name string) string {
	data, _ := smallfile.Read(name, maxText)
	if !r.afford(len(data)) {
		return ""
	}
	return withUnixLines(string(data))
}

func withUnixLines(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

// text reads a script in the language that its first line or its extension shows.
func (r *reader) text(text, extension string) {
	text = text[:min(len(text), maxText)]
	first, _, _ := strings.Cut(text, "\n")
	namesShell := slices.ContainsFunc(strings.Fields(first), func(word string) bool {
		return slices.Contains(shells, path.Base(word))
	})
	switch named := strings.HasPrefix(first, "#!"); {
	case slices.Contains(settingExtensions, extension):
		r.settings(text)
	case named && namesShell || !named && !slices.Contains(programExtensions, extension):
		r.shell(text)
	default:
		r.program(text)
	}
}

func (r *reader) settings(text string) {
	text = withoutComments(text)
	r.findURLs(text, true)
	var names []string
	for _, word := range split.At(text, " \t\n\"':=,[]{}") {
		if slices.Contains(databaseExtensions, path.Ext(word)) {
			names = append(names, word)
		}
	}
	r.findDatabases(names, 0, false)
}

// compiled goes by the functions that a program takes from libraries. It says nothing of which file they get.
func (r *reader) compiled(name string, args []string) {
	file, err := elf.Open(name)
	if err != nil {
		return
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	for _, symbol := range symbols {
		switch {
		case symbol.Section != elf.SHN_UNDEF:
		case symbol.Name == "flock" || strings.HasPrefix(symbol.Name, "lockf"):
			r.tie(Locks, unknown)
		case strings.HasPrefix(symbol.Name, "sqlite3_open"):
			if !slices.ContainsFunc(args, func(arg string) bool { return r.isDatabase(arg, true) }) {
				r.tie(Writes, unknown)
			}
		}
	}
}

// findListeners looks in the job's folder for a script that waits for what the job makes while it goes on.
// Such a script may be submitted when the job has begun, and would not see the file until the job's end.
func (r *reader) findListeners() {
	const mostNames = 5000
	signals := slices.DeleteFunc(r.signals, func(name string) bool { return r.isPrivate(name) || !inside(r.dir, name) })
	if len(signals) == 0 {
		return
	}
	folder, err := os.Open(r.dir)
	if err != nil {
		return
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(mostNames)
	for _, name := range names {
		extension := strings.ToLower(path.Ext(name))
		if !slices.Contains(shellExtensions, extension) && !slices.Contains(programExtensions, extension) {
			continue
		}
		full := path.Join(r.dir, name)
		text := r.load(full)
		if !strings.Contains(text, "sleep") || text == string(r.job.Script) {
			continue
		}
		other := newReader(r.job)
		other.effort, other.args = r.effort, []string{full}
		other.text(text, extension)
		r.effort = other.effort
		for _, signal := range signals {
			made := lastKnown(pattern(signal))
			awaits := func(t Tie) bool { return t.Use == Awaits && alike(lastKnown(t.Path), made) }
			if r.afford(len(other.Ties)) && slices.ContainsFunc(other.Ties, awaits) {
				r.tie(Signals, signal)
			}
		}
	}
}
