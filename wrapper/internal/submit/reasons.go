package submit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

// A Code is a kind of reason for a job not to race. A new one is added here, with what the user is told of it.
type Code int

// Why jobrace has no part in a call.
const (
	// Chosen: the user has said so, or has not asked for a race.
	Chosen Code = iota + 1
	// NotAJob: the call submits nothing, or nothing that has an id at home.
	NotAJob
	Nested
	NoAgent
	NoFile
	NoClusters
	NoHome
	BrokenFile

	// Why a job that has a record goes to home alone.

	// OptionOfHome: an option means something only there.
	OptionOfHome
	// NotUnderstood: jobrace cannot tell all that the job asks for.
	NotUnderstood
	// TiedToHome: the job's script works only there.
	TiedToHome
	// BrokenSettings: its project's file has a mistake or lacks consent, or a path that it lists cannot be read.
	BrokenSettings
)

// A Reason has a Code for programs and a Text for people. Records keep only the text.
type Reason struct {
	Code Code
	Text string
}

// OffByVariable is the reason that JOBRACE gives.
var OffByVariable = Reason{Chosen, "JOBRACE is off"}

// Because returns a reason, or none if the text is empty.
func Because(code Code, format string, args ...any) Reason {
	text := fmt.Sprintf(format, args...)
	if text == "" {
		return Reason{}
	}
	return Reason{code, text}
}

// IsZero reports whether there is no reason.
func (r Reason) IsZero() bool { return r.Code == 0 }

// LackOfHome returns the reason for an error of machine.FindHome.
func LackOfHome(err error) Reason {
	code := BrokenFile
	switch {
	case err == nil:
		return Reason{}
	case errors.Is(err, machine.ErrNoFile):
		code = NoFile
	case errors.Is(err, machine.ErrNoClusters):
		code = NoClusters
	case errors.As(err, &machine.HomelessError{}):
		code = NoHome
	}
	return Reason{code, err.Error()}
}

// Hint says what the user can do about it, or nothing if they chose so or can do nothing.
func (r Reason) Hint() string {
	switch r.Code {
	case NoFile:
		return "there is no federation file; run `jobrace init`"
	case NoClusters:
		return "the federation file lists no clusters; run `jobrace init --force`"
	case NoHome:
		return r.Text + "; add it there, without `ssh`"
	case OptionOfHome:
		return r.Text
	}
	return ""
}

func (r Reason) withAdvice() string {
	if r.Code == NoFile {
		return r.Text + "; run `jobrace init`"
	}
	return r.Text
}

// Tell gives the user a reason for a bypass, if it is one to be told.
func (r Reason) Tell() {
	if r.Code == BrokenFile {
		ui.Warn("%s; the job goes to this cluster alone", r.Text)
	}
	ui.Hint(r.Hint())
}

// hint says what the user can do about a job that no peer will get.
func (p Prepared) hint(st store.Store) string {
	switch {
	case !p.staysHome.IsZero():
		return p.staysHome.Hint()
	case len(p.Targets) == 0:
		return p.Federation.Path + " lists no other cluster"
	}
	var absent, disabledInFile string
	disabled := st.Disabled(time.Now())
	for _, target := range p.Targets {
		cluster, _ := p.Federation.Cluster(target.Cluster)
		switch {
		case p.chosen != nil && !slices.Contains(p.chosen, cluster.Name):
		case target.Out == disabledInProject:
			disabledInFile = cmp.Or(disabledInFile, cluster.Name+" is "+target.Out)
		case cluster.Disabled:
			disabledInFile = cmp.Or(disabledInFile, cluster.Name+" is disabled in "+p.Federation.Path)
		case target.Out != "":
		case disabled[cluster.Name] != "":
			absent = cluster.Name + " is " + disabled[cluster.Name]
		case st.NeedsLogin(cluster.Name):
			absent = cluster.Name + " needs login; run `jobrace login`, and it joins in"
		default:
			return ""
		}
	}
	return cmp.Or(absent, disabledInFile)
}
