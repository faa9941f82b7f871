package sbatch

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/job"
)

// forSeeds runs a property on fixed seeds, and stops at the first that fails.
func forSeeds(t *testing.T, property func(*rand.Rand)) {
	for seed := range uint64(1000) {
		property(rand.New(rand.NewPCG(seed, 0)))
		if t.Failed() {
			t.Fatal("with seed", seed)
		}
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomOptions(r *rand.Rand) (options job.Options) {
	for range 1 + r.IntN(6) {
		spec := pick(r, specs...)
		for r.IntN(3) > 0 && spec.short == 0 {
			spec = pick(r, specs...)
		}
		bare := spec.argument == none || spec.argument == optional && r.IntN(2) == 0
		option := job.Option{Name: spec.Name, Bare: bare}
		for !option.Bare && (option.Value == "" || r.IntN(2) == 0) {
			option.Value += pick(r, "a", "7", " ", "-Q", "--no-race", "=", "#", "'", `"`, `\`, "$x", "é", "hetjob")
		}
		options = append(options, option)
	}
	return options
}

// spell writes options in any of the ways that getopt allows.
func spell(r *rand.Rand, options job.Options) (words []string) {
	inCluster := false
	for _, option := range options {
		spec, _ := lookupLong(option.Name)
		word, joint := "--"+abbreviate(r, spec.Name), "="
		short := spec.short != 0 && r.IntN(3) > 0
		if short {
			word, joint = "-"+string(spec.short), ""
		}
		if short && inCluster && r.IntN(2) == 0 {
			word, words = words[len(words)-1]+word[1:], words[:len(words)-1]
		}
		inCluster = short && spec.argument == none
		switch {
		case option.Bare:
			words = append(words, word)
		case spec.argument == required && r.IntN(2) == 0:
			words = append(words, word, option.Value)
		default:
			words = append(words, word+joint+option.Value)
		}
	}
	return words
}

func abbreviate(r *rand.Rand, name string) string {
	prefix := name[:1+r.IntN(len(name))]
	if slices.ContainsFunc(specs, func(other Spec) bool {
		return other.Name != name && strings.HasPrefix(other.Name, prefix)
	}) {
		return name
	}
	return prefix
}

func directiveWord(r *rand.Rand, word string) string {
	if quote := pick(r, "'", `"`, ""); quote != "" || strings.HasPrefix(word, "hetjob") {
		quote = (quote + "'")[:1]
		return quote + strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(word) + quote
	}
	return strings.NewReplacer(`\`, `\\`, "'", `\'`, `"`, `\"`, " ", `\ `, "#", `\#`).Replace(word)
}

func header(r *rand.Rand, words []string) string {
	text := "#SBATCH"
	for _, word := range words {
		text += pick(r, " ", "\t ", "\n#SBATCH ", " # -t 1\n\n  # note\n#SBATCH\t") + directiveWord(r, word)
	}
	return text + "\n"
}

func TestEverySpellingGivesTheSameOptions(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		options := randomOptions(r)
		words, operands := spell(r, options), []string{"script", "-Q", "--race=a"}
		line := ParseArgs(slices.Concat(words, pick(r, nil, []string{"--"}), operands))
		diff := cmp.Diff(options, line.Components[0])
		if diff != "" || line.Unknown != nil || line.Race != nil || !slices.Equal(line.Operands, operands) {
			t.Errorf("%q gave %+v\n%s", words, line, diff)
		}
		script := "#!/bin/sh\n" + header(r, words) + "true\n#SBATCH -t 1\n"
		got := ParseDirectives([]byte(script))
		if got.Unknown != nil || !cmp.Equal([]job.Options{options}, got.Components) {
			t.Errorf("%q gave %+v, want %+v", script, got, options)
		}
	})
}

func TestRewritingALineChangesOnlyWhatWasAskedFor(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		first, second := randomOptions(r), randomOptions(r)
		plain := slices.Concat(spell(r, first), []string{":"}, spell(r, second), []string{"script", "a"})
		line := ParseArgs(slices.Concat(pick(r, []string{"--race", "a"}, []string{"--no-race"}, nil), plain))
		if !slices.Equal(line.Words, plain) {
			t.Errorf("the real command would get %q for %q", line.Words, plain)
		}
		hold, wait := job.Options{{Name: "hold", Bare: true}}, job.Options{{Name: "wait", Bare: true}}
		loud := ParseArgs(ParseArgs(line.Loud).WordsWith([]string{"-H"}, []string{"-W"}))
		want := []job.Options{
			slices.Concat(hold, Drop(first, []string{"quiet"}), wait),
			slices.Concat(hold, Drop(second, []string{"quiet"})),
		}
		if diff := cmp.Diff(want, loud.Components); diff != "" || !slices.Equal(loud.Operands, line.Operands) {
			t.Errorf("%q became %q\n%s", plain, loud.Words, diff)
		}
	})
}

// A peer is given the merged options under their full names, and must read the same job from them.
func TestMergedOptionsMeanTheSameWhenGivenAgain(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		fromLine := randomOptions(r)
		args, script := spell(r, fromLine), header(r, spell(r, randomOptions(r)))
		merged := resolve(args, script, "SBATCH_TIMELIMIT=9").Job.Components[0].Options
		var words []string
		for _, option := range merged {
			words = append(words, Word(option))
		}
		if diff := cmp.Diff(merged, resolve(words, "").Job.Components[0].Options); diff != "" {
			t.Errorf("%q:\n%s", words, diff)
		}
		if last := fromLine[len(fromLine)-1]; merged[len(merged)-1] != last {
			t.Errorf("the command line's %+v does not have the last word in %+v", last, merged)
		}
	})
}

func TestAPrefixMeansWhatItDidBeforeNewerOptionsSharedIt(t *testing.T) {
	for prefix, want := range map[string]string{
		"cons": "constraint", "conso": "consolidate-segments", "res": "reservation",
		"spread": "spread-job", "ext": "extra-node-info",
		"extra": "extra", "tres": "tres-per-task", "ta": "ntasks-per-node", "par": "", "mem-p": "", "": "",
	} {
		if spec, known := lookupLong(prefix); known != (want != "") || known && spec.Name != want {
			t.Errorf("--%s gave %q, %v; want %q", prefix, spec.Name, known, want)
		}
	}
}

func TestTheTableHasNoNameOrLetterTwice(t *testing.T) {
	for _, spec := range specs {
		byName, _ := lookupLong(spec.Name)
		byLetter, _ := lookupShort(spec.short)
		if byName != spec || spec.short != 0 && byLetter != spec || (spec.Class == StaysHome) != (spec.Why != "") {
			t.Errorf("%+v", spec)
		}
	}
}
