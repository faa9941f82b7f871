package sharing

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"jobrace/shared/smallfile"
)

var (
	// databaseURL is SQLAlchemy's form, which Optuna, MLflow and others take, and JDBC's.
	databaseURL = regexp.MustCompile(`(?:\b(?:sqlite|duckdb)(?:\+\w+)?:///|jdbc:(?:sqlite|duckdb):)` +
		`([^\s"'?;,)]*)(\?[^\s"']*)?`)
	readOnly = regexp.MustCompile(`(?i)mode=ro\b|immutable=1|read_?only\s*=\s*true|-readonly|` +
		`_RO\b|flag\s*=\s*["']r["']`)
	selects  = regexp.MustCompile(`(?i)\bselect\s|read_sql|\.dump\b|\.backup\b`)
	modifies = regexp.MustCompile(`(?i)\b(insert|replace)\s+(or\s+\w+\s+)?into\b|\bupdate\s+\S+\s+set\b|` +
		`\bdelete\s+from\b|\b(create|drop|alter)\s+(\w+\s+){0,2}(table|index|view)\b|\.commit\(|` +
		`to_sql|executescript|executemany|dbWriteTable|\.import\b|\.read\s`)
	databaseExtensions = strings.Fields(".db .sqlite .sqlite3 .duckdb")
)

func useOf(onlyReads bool) Use {
	if onlyReads {
		return Queries
	}
	return Writes
}

func onlySelects(code string) bool { return selects.MatchString(code) && !modifies.MatchString(code) }

// findURLs reports whether a text has any. In a program's text, the rest of one may be computed.
func (r *reader) findURLs(text string, inProgram bool) bool {
	if !strings.Contains(text, "sqlite") && !strings.Contains(text, "duckdb") {
		return false
	}
	matches := databaseURL.FindAllStringSubmatch(text, maxOpen)
	for _, match := range matches {
		name := strings.TrimPrefix(match[1], "file:")
		if inProgram {
			name = placeholder.ReplaceAllString(name, unknown)
		}
		if name == "" && inProgram {
			name = unknown
		}
		if name != "" {
			r.tie(useOf(readOnly.MatchString(match[2])), name)
		}
	}
	return len(matches) > 0
}

func (r *reader) databaseShell(args []string, input string) {
	files := operands(args)
	if len(files) == 0 {
		return
	}
	// An option's value may come first.
	name := files[max(slices.IndexFunc(files, func(file string) bool { return r.isDatabase(file, true) }), 0)]
	statements := strings.Join(args, " ") + "\n" + input
	r.tie(useOf(readOnly.MatchString(statements) || onlySelects(statements)), fileOfURI(name))
}

func fileOfURI(name string) string {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "file:"), "?")
	return name
}

// isNamedAfterArgument reports whether a part of a database's name, and not all of it, is an argument.
// The folder counts only for the job's own arguments, since a script gives its programs the same one each time.
func (r *reader) isNamedAfterArgument(full string) bool {
	holds := func(name string, args []string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			arg = strings.Trim(arg[len(setting.FindString(arg)):], "/")
			return arg != "" && !strings.Contains(arg, path.Base(full)) && hasPart(name, arg)
		})
	}
	below := strings.TrimPrefix(full, r.dir+"/")
	return isKnown(full) && (holds(below, r.job.Args) || holds(path.Base(full), r.args[1:]))
}

// hasPart finds "3" in run_3.db and seed3.db, but not in run_13.db, nor in an extension.
func hasPart(name, part string) bool {
	name = strings.TrimSuffix(name, path.Ext(name))
	joins := func(a, b byte) bool {
		x, y := rune(a), rune(b)
		return unicode.IsDigit(x) && unicode.IsDigit(y) || unicode.IsLetter(x) && unicode.IsLetter(y)
	}
	for i := range len(name) {
		after, found := strings.CutPrefix(name[i:], part)
		startsThere := found && (i == 0 || !joins(name[i-1], part[0]))
		if startsThere && (after == "" || !joins(part[len(part)-1], after[0])) {
			return true
		}
	}
	return false
}

// copied notes the databases among files that are copied, which must be whole then.
func (r *reader) copied(names []string) {
	for _, name := range names {
		if r.isDatabase(name, false) {
			r.tie(Queries, name)
		}
	}
}

// isDatabase goes by the content of a file that has any, and if byName is set, by the name of any other.
func (r *reader) isDatabase(name string, byName bool) bool {
	full := r.absolute(name)
	if !r.afford(len(full)) {
		return false
	}
	info, err := os.Stat(full)
	if err != nil || info.Size() == 0 {
		return byName && slices.Contains(databaseExtensions, path.Ext(name))
	}
	header := start(full, info)
	return bytes.HasPrefix(header, []byte("SQLite format 3\x00")) || len(header) > 12 && string(header[8:12]) == "DUCK"
}

// start returns the first bytes of an ordinary file.
func start(name string, info os.FileInfo) []byte {
	if !info.Mode().IsRegular() {
		return nil
	}
	return smallfile.Head(name, 16)
}

// IsLive reports whether a database has a journal, and so is open in some process or was left unfinished by one.
func IsLive(database string) bool {
	literal := strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`).Replace(database)
	return slices.ContainsFunc([]string{"-wal", "-journal", ".wal"}, func(suffix string) bool {
		found, _ := filepath.Glob(literal + suffix)
		return len(found) > 0
	})
}

// Disturbs reports whether t writes the database that another job reads.
func (t Tie) Disturbs(reader Tie) bool {
	return (t.Use == Writes || t.Use == Keeps) && reader.Use == Queries && alike(t.Path, reader.Path)
}
