package needs

import (
	"bytes"
	"encoding/json"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/smallfile"
)

// A kind is how a file is read.
type kind int

const (
	otherFile kind = iota
	shellFile
	codeFile
	settingsFile
	listFile
	// proseFile is written for people.
	proseFile
)

var kinds = func() map[string]kind {
	kinds := map[string]kind{}
	for k, extensions := range map[kind]string{
		shellFile:    ".sh .bash .ksh .zsh",
		codeFile:     ".py .ipynb .r .rmd .jl .m .pl .rb .lua .js .smk .nf",
		settingsFile: ".yaml .yml .toml .cfg .conf .config .ini .json .jsonnet .gin .xml .env",
		listFile:     ".txt .csv .tsv .list .lst .jsonl .scp .fofn",
		proseFile:    ".log .out .err .md .rst .html .tex",
	} {
		for extension := range strings.FieldsSeq(extensions) {
			kinds[extension] = k
		}
	}
	return kinds
}()

func kindOf(file string) kind {
	if path.Base(file) == "Snakefile" {
		return codeFile
	}
	return kinds[strings.ToLower(path.Ext(file))]
}

func isCode(file string) bool { return kindOf(file) == codeFile }

// implied returns the files that a command reads without being told to.
func (r *reader) implied(command string) value {
	switch command {
	case "make":
		return plain("Makefile")
	case "snakemake":
		return plain("Snakefile").or(plain("workflow/Snakefile"))
	case "pixi", "uv", "poetry":
		return r.above(command + ".toml").or(r.above("pyproject.toml"))
	}
	return nil
}

// read reads a file that the job names, as its name suggests.
func (r *reader) read(file string, u use) {
	r.perhaps(u.Optional, func() {
		switch k := kindOf(file); {
		case r.isFolder(file):
			if settingsFolders[path.Base(file)] && !u.Entered {
				r.readFolder(file, 2)
			}
		case k == shellFile && !u.notRun && !r.optional:
			r.readAs(file, func(text string) { r.runScript(text, nil) })
		case k == codeFile && !u.notRun:
			r.readAs(file, r.mainCode)
		case k == settingsFile || k == listFile || k == otherFile && !u.inText:
			r.readData(file, !u.inText || k == settingsFile)
		}
	})
}

// settingsFolders hold files among which a program chooses, as Hydra does.
var settingsFolders = setOf("conf config configs")

func (r *reader) readFolder(folder string, levels int) {
	names, _ := r.names(folder)
	for _, name := range names[:min(len(names), maxMatches)] {
		switch file := path.Join(folder, name); {
		case kindOf(file) == settingsFile:
			r.perhaps(true, func() { r.readData(file, false) })
		case levels > 1 && path.Ext(name) == "" && r.isFolder(file):
			r.readFolder(file, levels-1)
		}
	}
}

// start returns the first bytes of a text file that travels, and whether they are all.
func (r *reader) start(file string, limit int) (text string, isWhole bool) {
	info := r.stat(file)
	if info == nil || !info.Mode().IsRegular() || !r.Travels(file) {
		return "", true
	}
	opened, err := smallfile.Open(file)
	if err != nil {
		return "", true
	}
	defer opened.Close()
	data := make([]byte, min(info.Size(), int64(limit)))
	n, _ := io.ReadFull(opened, data)
	if bytes.IndexByte(data[:min(n, probeSize)], 0) >= 0 {
		return "", true
	}
	return string(bytes.TrimPrefix(data[:n], []byte("\ufeff"))), info.Size() <= int64(limit)
}

// isNew reports whether a file has yet to be read. One that was read in doubt is read again when there is none.
func (r *reader) isNew(file string) bool {
	if r.optional {
		return !r.seen["read "+file] && r.seen.add("doubted "+file)
	}
	return r.seen.add("read " + file)
}

func (r *reader) within(file string, read func()) {
	outer, origin := r.file, r.origin
	r.file, r.origin = file, nil
	read()
	r.file, r.origin = outer, origin
}

// readAs reads a script or a program. It reports whether there was one.
func (r *reader) readAs(file string, read func(text string)) bool {
	if r.seen["open "+file] {
		return true
	}
	if r.codeFiles++; r.codeFiles > maxCodeFiles || r.codeBytes > maxCodeBytes || r.depth >= maxDepth {
		if r.Travels(file) {
			r.unread(file)
		}
		return false
	}
	text, isWhole := r.start(file, maxCodeFile)
	if r.codeBytes += len(text); !isWhole {
		r.unread(file)
	}
	if text != "" {
		r.seen["open "+file] = true
		r.within(file, func() { read(text) })
		delete(r.seen, "open "+file)
	}
	return text != ""
}

// readData reads settings or a list. A long file is read only if it begins with paths.
// isVital says that it is Unread if there is no room for it, unlike the data that a list or a pattern names.
func (r *reader) readData(file string, isVital bool) {
	if !r.isNew(file) {
		return
	}
	if r.dataFiles++; r.dataFiles > maxDataFiles || r.dataBytes > maxDataBytes {
		if isVital && !r.optional && r.Travels(file) {
			r.unread(file)
		}
		return
	}
	r.within(file, func() {
		text, isWhole := r.start(file, probeSize)
		if !isWhole && (kindOf(file) == settingsFile && r.stat(file).Size() <= maxFile || r.holdsPaths(text)) {
			if text, isWhole = r.start(file, maxList); !isWhole {
				r.unread(file)
			}
		}
		if r.dataBytes += len(text); !isWhole {
			text = text[:strings.LastIndexAny(text, "\n,")+1]
		}
		r.settings(text)
	})
}

// execute reads a file that is run as a program.
func (r *reader) execute(file string, args []word) {
	if first, _ := r.start(file, probeSize); first != "" {
		r.readAs(file, func(text string) { r.byFirstLine(text, args) })
	}
}

// byFirstLine reads a script in the language that its #! line names.
func (r *reader) byFirstLine(text string, args []word) {
	program := word{text: "sh"}
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") {
		program = r.interpreter(strings.Fields(first[2:]))
	}
	switch name := path.Base(program.text); {
	case shells[name] || name == ".":
		r.runScript(text, args)
	case interpreter.MatchString(name):
		if strings.Contains(name, "py") {
			r.startPython(program)
		}
		r.mainCode(text)
	default:
		r.settings(text)
	}
}

// interpreter notes the words of a #! line, and returns the program that reads the script.
func (r *reader) interpreter(words []string) word {
	if len(words) == 0 {
		return word{}
	}
	program := r.literal("", words[0])[0]
	if r.container == nil && path.IsAbs(program.text) {
		r.add(program, use{Path: Path{Home: path.Clean(program.text), Role: Interpreter, Optional: r.optional}})
	}
	if path.Base(words[0]) == "env" {
		for _, text := range words[1:] {
			if text[0] != '-' && !strings.Contains(text, "=") {
				r.needCommand(text, r.lookPath(text))
				return word{text: text}
			}
		}
	}
	return program
}

// runScript reads the present file as a shell of its own would.
func (r *reader) runScript(text string, args []word) {
	if r.file != "" {
		defer func(before software) { r.software = before }(r.software)
	}
	r.subshell(func() {
		if r.file != "" {
			r.assigned["0"] = plain(r.file)
		}
		r.sourceText(text, args)
	})
}

func (r *reader) sourceText(text string, args []word) {
	outer := r.lookUp("BASH_SOURCE")
	if r.file != "" {
		r.assigned["BASH_SOURCE"] = plain(r.file)
	}
	r.nested(args, func() { r.shell(text) })
	r.assigned["BASH_SOURCE"] = outer
}

// mainCode reads the program that an interpreter is started on.
func (r *reader) mainCode(text string) {
	if r.file != "" && !r.isNew(r.file) {
		return
	}
	switch path.Ext(r.file) {
	case ".ipynb":
		text = notebookCode(text)
		fallthrough
	case ".py":
		r.startPython(word{text: "python"})
		r.imports = appendNew(r.imports, path.Dir(r.file))
	}
	r.noteSubmission(text)
	r.code(text)
}

// opensCommand matches a line up to the start of a string, which spares the usage notes in docstrings.
var opensCommand = regexp.MustCompile(`^[^#]*[(\[=]\s*f?["']$`)

// noteSubmission looks for a call of a command that submits jobs.
func (r *reader) noteSubmission(text string) {
	for line := range strings.Lines(text) {
		for name := range submitters {
			before, after, found := strings.Cut(line, name)
			if found && !r.optional && opensCommand.MatchString(before) && strings.IndexAny(after, " \"'") == 0 {
				r.noteTie(name, nil)
			}
		}
	}
}

func readSmall(name string) (text string, ok bool) {
	data, err := smallfile.Read(name, maxFile)
	return string(data), err == nil && !slices.Contains(data, 0)
}

func notebookCode(text string) string {
	var notebook struct {
		Cells []struct {
			Kind   string   `json:"cell_type"`
			Source []string `json:"source"`
		}
	}
	_ = json.Unmarshal([]byte(text), &notebook)
	var code strings.Builder
	for _, cell := range notebook.Cells {
		if cell.Kind == "code" {
			code.WriteString(strings.Join(cell.Source, "") + "\n")
		}
	}
	return code.String()
}
