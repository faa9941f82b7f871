package needs

import (
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/stage/placement"
)

const (
	maxPaths = 1000
	// maxFile is the size above which a named file is data, whatever its name.
	maxFile = 256 << 10
)

var (
	// nodeLocal holds the folders that say nothing about a compute node.
	nodeLocal = []string{"/dev", "/proc", "/sys", "/run"}
	temporary = []string{"/tmp", "/var/tmp"}
	// foreignExtensions mark the programs and settings in which paths are looked for.
	foreignExtensions = strings.Fields(".py .r .jl .m .pl .yaml .yml .toml .cfg .ini")
	quotedText        = regexp.MustCompile(`"([^"\n]+)"|'([^'\n]+)'|[:=] +(/[^\s"',]+)\s*$`)
	setting           = regexp.MustCompile(`^[-+\w.]+=`)
)

// argument notes a word, or the value of one such as --data=/d.
func (r *reader) argument(v value) {
	if name := setting.FindString(v.Home); name != "" && strings.HasPrefix(v.There, name) {
		v.Home, v.There = v.Home[len(name):], v.There[len(name):]
	}
	if !strings.HasPrefix(v.Home, "-") {
		r.named(v, Path{})
	}
}

// exported notes the value of a variable that the script sets and never uses, and which is thus meant for a program.
func (r *reader) exported(name string, v value) {
	if !path.IsAbs(v.Home) || !r.afford(r.searchEffort()) || strings.Contains(name, "CACHE") {
		return
	}
	if use := regexp.MustCompile(`\$\{?` + regexp.QuoteMeta(name) + `\b`); !use.Match(r.Job.Script) {
		r.named(v, Path{})
	}
}

// absolute returns the longest path that is known of a word. It is partial if that is not the whole word.
func (r *reader) absolute(v value) value {
	if v.partial {
		// The last element is incomplete.
		v.Home, v.There = v.Home[:strings.LastIndexByte(v.Home, '/')+1], v.There[:strings.LastIndexByte(v.There, '/')+1]
	}
	switch {
	case v.Home == "" || !path.IsAbs(v.Home) && r.cwd.partial:
		return unknown
	case !path.IsAbs(v.Home):
		v.Home, v.There = path.Join(r.cwd.Home, v.Home), path.Join(r.cwd.There, v.There)
	default:
		v.Home, v.There = path.Clean(v.Home), path.Clean("/"+v.There)
	}
	return v
}

// named notes a path, and reads the file if it is a script or settings that will be copied.
func (r *reader) named(v value, role Path) {
	if p, exists := r.note(v, role); exists && !r.seen["read "+p.Home] && r.Travels(p.Home) {
		r.seen["read "+p.Home] = true
		r.readNamed(p.Home, role.Role == Program)
	}
}

// note takes a path that does not exist for an output, which needs the nearest folder that does.
func (r *reader) note(v value, p Path) (noted Path, exists bool) {
	full := r.absolute(v)
	if full.Home == "" || len(full.Home) > maxValue || !r.afford(stepEffort+len(r.made)+16*len(full.Home)) {
		return p, false
	}
	if strings.ContainsRune(full.Home, 0) || r.isMade(full.Home) {
		return p, false
	}
	p.Home, p.Unset = full.Home, full.unset
	for _, err := os.Stat(p.Home); err != nil && p.Home != "/"; _, err = os.Stat(p.Home) {
		p.Home, p.Output, p.Role = path.Dir(p.Home), true, ""
		if !full.partial {
			p.New = full.Home
		}
	}
	isIn := func(folder string) bool { _, inside := placement.Inside(folder, p.Home); return inside }
	if p.Home == "/" || slices.ContainsFunc(nodeLocal, isIn) || p.Output && slices.ContainsFunc(temporary, isIn) {
		return p, false
	}
	r.add(p)
	return p, !p.Output
}

func (r *reader) add(p Path) {
	key := fmt.Sprint(p.Home, p.New, p.Output)
	p.In = r.file
	if !r.optional && !r.onPeer && !r.seen[key] && len(r.Paths) < maxPaths {
		r.seen[key], r.Paths = true, append(r.Paths, p)
	}
}

// created notes a file or folder that the script makes itself.
func (r *reader) created(v value, withParents bool) {
	full := r.absolute(v)
	if full.Home == "" || strings.HasPrefix(v.Home, "-") {
		return
	}
	folder := full
	if !full.partial && !withParents {
		folder.Home, folder.There = path.Dir(full.Home), path.Dir(full.There)
	}
	folder.partial = false
	r.note(folder, Path{Output: true})
	if !full.partial {
		r.made = append(r.made, full.Home)
	}
}

// isMade reports whether the script has made the path, or it is new in a folder that the script has made.
func (r *reader) isMade(home string) bool {
	return slices.ContainsFunc(r.made, func(made string) bool {
		rest, inside := placement.Inside(made, home)
		if !inside || rest == "." || strings.HasPrefix(rest, "bin/") {
			return inside
		}
		_, err := os.Stat(home)
		return err != nil
	})
}

func readSmall(name string) (text string, ok bool) {
	data, err := smallfile.Read(name, maxFile)
	return string(data), err == nil && !slices.Contains(data, 0)
}

func (r *reader) within(file string, args []value, read func()) {
	outer := r.file
	r.file = file
	r.nested(args, read)
	r.file = outer
}

func (r *reader) readSourced(file string, args []value) bool {
	text, ok := readSmall(file)
	if ok {
		r.within(file, args, func() { r.shell(text) })
	}
	return ok
}

func (r *reader) readNamed(file string, isRun bool) {
	extension := strings.ToLower(path.Ext(file))
	isShell := extension == ".sh" || extension == ".bash"
	if !isRun && !isShell && !slices.Contains(foreignExtensions, extension) {
		return
	}
	text, ok := readSmall(file)
	if !ok {
		return
	}
	first, _, _ := strings.Cut(text, "\n")
	if !isShell && !strings.HasSuffix(strings.TrimSpace(first), "sh") {
		r.within(file, nil, func() {
			if isRun && strings.HasPrefix(first, "#!") {
				r.interpreter(strings.Fields(first[2:]))
			}
			r.foreign(text)
		})
		return
	}
	cwd, assigned := r.cwd, maps.Clone(r.assigned)
	r.within(file, nil, func() { r.shell(text) })
	r.cwd, r.assigned = cwd, assigned
}

// foreign looks in a text of another language for quoted paths, and for the names of variables that hold one.
func (r *reader) foreign(text string) {
	if len(text) > maxText {
		text = text[:strings.LastIndexByte(text[:maxText], '\n')+1]
	}
	if !r.afford(len(text)) {
		return
	}
	for line := range strings.Lines(text) {
		isComment := strings.HasPrefix(strings.TrimSpace(line), "#")
		if isComment || strings.Contains(line, "default=") || strings.Contains(line, "help=") {
			continue
		}
		for _, match := range quotedText.FindAllStringSubmatch(line, -1) {
			quoted := match[1] + match[2] + match[3]
			v := r.literal(quoted)
			isSites := r.login[quoted] != "" && !placement.IsHostVariable(quoted)
			if path.IsAbs(r.home[quoted]) && (r.peer[quoted] != "" || isSites) && quoted != "PATH" {
				v = r.variable(quoted)
			}
			// A bare word in a program is seldom a file's name, and what does not exist seldom an output's.
			if _, err := os.Stat(r.absolute(v).Home); err == nil && strings.Contains(v.Home, "/") {
				r.note(v, Path{})
			}
		}
	}
}
