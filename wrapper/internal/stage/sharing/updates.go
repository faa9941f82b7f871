package sharing

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file finds the jobs that make a file, or its name, from what they have seen in the folder.
// Two of them on two clusters would each miss the other's step.

// reads notes that the job takes in a file's content, unless it has made that itself.
func (r *reader) reads(name string) {
	full := r.absolute(name)
	if name != "" && r.afford(len(r.written)) && !slices.Contains(r.written, full) {
		r.read = append(r.read, full)
	}
}

// writes notes that the job replaces a file's content. A name that is computed most often differs from job to job.
func (r *reader) writes(name string) {
	full := r.absolute(name)
	if name == "" || !isKnown(full) || !r.afford(len(r.read)) {
		return
	}
	if slices.Contains(r.read, full) {
		r.tie(Updates, full)
	}
	r.written = append(r.written, full)
}

// transfers reads the operands of cp or mv, the last of which may be a folder.
func (r *reader) transfers(sources []string, target string) {
	r.writes(target)
	for _, source := range sources {
		r.writes(path.Join(target, path.Base(source)))
	}
}

// filters reads the files of a command that does work.
func (r *reader) filters(command string, args []string) {
	files := operands(args)
	if command == "tee" || command == "sponge" {
		for _, file := range files {
			if !hasOption(args, "a", "--append") {
				r.writes(file)
			}
		}
		return
	}
	for _, file := range files {
		r.reads(file)
	}
	if !slices.Contains(editors, command) || !slices.ContainsFunc(args, inPlace.MatchString) {
		return
	}
	// The first operand, and any after -e, is the editor's program.
	for i, arg := range args {
		if slices.Contains(files[min(1, len(files)):], arg) && i > 0 && args[i-1] != "-e" && args[i-1] != "inplace" {
			r.writes(arg)
		}
	}
}

// searches notes a name that a loop tries in many forms, until one is missing or there.
func (r *reader) searches(full string) {
	base := path.Base(full)
	isPartlyKnown := strings.Contains(base, unknown) && strings.Trim(base, unknown) != ""
	if isPartlyKnown && !strings.ContainsAny(full, private+perTask) {
		r.searched = append(r.searched, pattern(full))
	}
}

// picks notes a use of a name that may be the outcome of a search.
func (r *reader) picks(full string) {
	for _, searched := range r.searched {
		if r.afford(0) && inside(searched, pattern(full)) {
			r.tie(Picks, searched)
		}
	}
}

var (
	editors = strings.Fields("sed perl ruby awk gawk yq")
	inPlace = regexp.MustCompile(`^(?:-[Ernpl0]*i(?:$|[.~Er])|--in-?place)`)

	loads = regexp.MustCompile(`\b(?:open|load|loadtxt|read_\w+|read\.(?:csv|table)|readRDS|readLines)\(`)
	// saves have the file as their first argument, and savesTo as their second.
	saves   = regexp.MustCompile(`\b(?:open|save[zt]?\w*|to_(?:csv|json|pickle|parquet|excel)|write_(?:text|bytes))\(`)
	savesTo = regexp.MustCompile(`\b(?:torch\.save|joblib\.dump|saveRDS|write\.(?:csv|table)|writeLines|` +
		`os\.(?:replace|rename)|shutil\.move)\(`)
	openMode  = regexp.MustCompile(`(?:^|,|mode\s*=)\s*["']([rwax][bt+]*)["']`)
	rewriting = regexp.MustCompile(`^w|^r.*\+`)
	counts    = regexp.MustCompile(`\+= *1\b|\+ *1\b|\b(?:range|count)\(`)
	negation  = regexp.MustCompile(`\bnot\b|![^=]`)
)

// findUpdates looks at one line. A write in a function or a branch may come at any time, and so is left for the end.
func (p *program) findUpdates(line int) {
	text := p.lines[line]
	if !strings.Contains(text, "(") || !containsAny(text, "open load read save to_ write dump os.re move") {
		return
	}
	var written []string
	for _, c := range p.calls(loads, line) {
		if mode := c.mode(); mode == "" || mode[0] == 'r' {
			p.reads(p.evaluate(c.subject(), line, 0))
		}
	}
	for _, c := range p.calls(savesTo, line) {
		written = append(written, c.file(1))
	}
	if written == nil {
		for _, c := range p.calls(saves, line) {
			if mode := c.mode(); c.name != "open(" || rewriting.MatchString(mode) {
				written = append(written, c.subject())
			}
		}
	}
	for _, expression := range written {
		switch file := p.evaluate(expression, line, 0); {
		case indent(text) == 0 && !strings.HasPrefix(text, "if"):
			p.writes(file)
		case !p.isForMissingFile(line):
			p.laterWrites = append(p.laterWrites, file)
		}
	}
}

// mode returns that of a call of open, or nothing.
func (c call) mode() string {
	if match := openMode.FindStringSubmatch(strings.Join(c.arguments, ",")); match != nil && c.name == "open(" {
		return match[1]
	}
	return ""
}

// subject returns the file of a call that takes it first, or is a method of it.
func (c call) subject() string {
	if strings.HasSuffix(c.name, "_text(") || strings.HasSuffix(c.name, "_bytes(") {
		return c.receiver
	}
	return c.file(0)
}

// isForMissingFile reports whether a line runs only if some file is not there, as one that fills a cache does.
func (p *program) isForMissingFile(line int) bool {
	depth, inElse := indent(p.lines[line])+1, false
	for i := line; i >= 0 && depth > 0 && p.afford(0); i-- {
		text := strings.TrimSpace(p.lines[i])
		if text == "" || indent(p.lines[i]) >= depth {
			continue
		}
		if strings.HasPrefix(text, "if") && looks.MatchString(text) && negation.MatchString(text) != inElse {
			return true
		}
		depth, inElse = indent(p.lines[i]), text == "else:"
		if inElse {
			depth++
		}
	}
	return false
}

// findSearch looks for a loop that counts until it finds a name that is free.
func (p *program) findSearch(line int) {
	end := p.body(line)
	text := p.join(line, end)
	if !counts.MatchString(text) || strings.Contains(text, "sleep") {
		return
	}
	for i := line; i < end; i++ {
		isNegated := negation.MatchString(p.lines[i])
		goesOnIfTaken := i == line && strings.Contains(p.lines[i], "while") && !isNegated
		endsIfFree := i > line && isNegated && leaves.MatchString(p.join(i, p.body(i)))
		if !goesOnIfTaken && !endsIfFree {
			continue
		}
		for _, c := range p.calls(looks, i) {
			// What the loop's body last gave the name is its general form.
			if file := p.evaluate(c.file(0), end-1, 0); strings.Contains(path.Base(file), unknown) {
				p.tie(Picks, file)
			}
		}
	}
}
