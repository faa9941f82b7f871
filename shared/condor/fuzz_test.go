package condor

import (
	"path"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/shell"
)

func FuzzAds(f *testing.F) {
	f.Add("ClusterId = 1\nJobUniverse = 5\nIwd = \"/p\"\nTransferInput = \"a, ../b/\"\n" +
		"TransferOutputRemaps = \"a=b\\;c\"\nArguments = \"'a b'\"\n\nProcId = 0\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, ad := range slices.AppendSeq(ParseAds(text), DryRunJobs(text)) {
			ad["iwd"] = Attribute{"Iwd", `"/p"`}
			j, _ := JobOf(ad, Source{Partial: true})
			names := slices.Concat(j.Inputs, j.Outputs)
			if slices.ContainsFunc(names, func(name string) bool { return !path.IsAbs(name) }) {
				t.Errorf("the job declares %q", names)
			}
		}
	})
}

func FuzzQuoting(f *testing.F) {
	f.Add(`a "b" 'c' $(d) MY.e\`)
	f.Fuzz(func(t *testing.T, text string) {
		ReplaceReferences(Quote(text), func(_, name string) string {
			t.Errorf("%s has escaped from %s", name, Quote(text))
			return ""
		})
		if strings.Contains(strings.NewReplacer("$(DOLLAR)", "", "$(jobrace_nothing)", "").Replace(Escape(text)), "$") {
			t.Errorf("%q holds a macro", Escape(text))
		}
		joined := JoinWords([]string{text, ""})
		got := splitWords(strings.ReplaceAll(joined[1:len(joined)-1], `""`, `"`))
		if !strings.ContainsAny(text, "\r\n") && !slices.Equal(got, []string{text, ""}) {
			t.Errorf("%s is %q", joined, got)
		}
	})
}

func FuzzCommand(f *testing.F) {
	f.Add("MY.Flavour = 2")
	f.Add("= x")
	f.Fuzz(func(t *testing.T, line string) {
		command, err := ParseCommand(line)
		if err == nil && (strings.HasPrefix(strings.TrimSpace(line), "=") || strings.Contains(command.Value, "\n")) {
			t.Errorf("%q is %+v", line, command)
		}
	})
}

func FuzzSource(f *testing.F) {
	f.Add("-a x=1 -queue 3 in a", "a = b \\\n c\ninclude : $(a)\nqueue")
	f.Fuzz(func(t *testing.T, args, text string) {
		if strings.Contains(args+text, "/") || strings.Contains(args+text, "ENV") {
			return // It would include this machine's files.
		}
		line := ParseArgs(strings.Fields(args))
		line.File = "-"
		for tried := range strings.Lines(ReadSource(line, []byte(text)).trial()) {
			if name, _, _ := strings.Cut(tried, " = "); !shell.IsName(name) {
				t.Errorf("a trial would have the line %q", tried)
			}
		}
		_, overridden := ReadSource(line, nil).Last("race")
		if !ReadSource(line, []byte(text+"\n\nrace = true")).MayRace() && !overridden {
			t.Errorf("the last line was missed after %q", text)
		}
	})
}
