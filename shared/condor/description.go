package condor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// A Description is a submit description for one job. It is the one place where text is made safe for
// condor_submit: values are written so that no macro in them is expanded.
type Description struct {
	commands job.Options
	// verbatim holds the commands from the federation file, whose macros are meant.
	verbatim []string
}

// Canonical returns the one spelling of a command's name: lower case, or +Name for a custom attribute.
func Canonical(name string) string {
	if attribute, isCustom := customName(name); isCustom {
		return "+" + attribute
	}
	name = strings.ToLower(name)
	for _, k := range keywords {
		if k.attribute != "" && strings.EqualFold(name, k.attribute) {
			return k.name
		}
	}
	return name
}

// customName reads +Name and MY.Name.
func customName(name string) (attribute string, isCustom bool) {
	if len(name) > 3 && strings.EqualFold(name[:3], "my.") {
		return name[3:], true
	}
	return strings.CutPrefix(name, "+")
}

// ParseCommand reads one line such as request_cpus = 2.
func ParseCommand(line string) (job.Option, error) {
	name, value, found := strings.Cut(line, "=")
	name = Canonical(strings.TrimSpace(name))
	if !found || !shell.IsName(strings.TrimPrefix(name, "+")) || strings.ContainsAny(line, "\r\n") ||
		strings.HasSuffix(strings.TrimSpace(line), `\`) {
		return job.Option{}, fmt.Errorf("%q is not a submit command of the form NAME = VALUE", line)
	}
	return job.Option{Name: name, Value: strings.TrimSpace(value)}, nil
}

// Set adds a command, in place of any earlier one of that name.
func (d *Description) Set(name, value string) {
	d.Unset(name)
	d.commands = append(d.commands, job.Option{Name: name, Value: value})
}

// SetVerbatim is Set for a value whose macros are to be expanded.
func (d *Description) SetVerbatim(name, value string) {
	d.Set(name, value)
	d.verbatim = append(d.verbatim, name)
}

// Unset removes a command.
func (d *Description) Unset(name string) {
	d.commands = slices.DeleteFunc(d.commands, func(o job.Option) bool { return strings.EqualFold(o.Name, name) })
	d.verbatim = slices.DeleteFunc(d.verbatim, func(other string) bool { return strings.EqualFold(other, name) })
}

// Get returns a command's value, or nothing.
func (d *Description) Get(name string) string {
	for _, o := range d.commands {
		if strings.EqualFold(o.Name, name) {
			return o.Value
		}
	}
	return ""
}

// Commands returns all of them, in order.
func (d *Description) Commands() job.Options { return slices.Clone(d.commands) }

// Join puts an expression before a command's own, with && or || between them.
func (d *Description) Join(name, expression, operator string) {
	for i, o := range d.commands {
		if o.Name == name {
			d.commands[i].Value = fmt.Sprintf("(%s) %s (%s)", expression, operator, o.Value)
			return
		}
	}
	d.Set(name, expression)
}

// Text returns the description with its queue statement.
func (d *Description) Text() (string, error) {
	var out strings.Builder
	for _, o := range d.commands {
		if strings.ContainsAny(o.Value, "\r\n\x00") {
			return "", fmt.Errorf("the job's %s holds a line break, which a submit description cannot", o.Name)
		}
		value := o.Value
		if !slices.Contains(d.verbatim, o.Name) {
			value = Escape(value)
		}
		fmt.Fprintf(&out, "%s = %s\n", o.Name, value)
	}
	return out.String() + "queue\n", nil
}

// Escape returns what stands for one line of text in a command's value.
func Escape(text string) string {
	text = strings.ReplaceAll(text, "$", "$(DOLLAR)")
	if strings.HasSuffix(text, `\`) {
		// A macro that is not defined is empty, and keeps the line from being continued.
		text += "$(jobrace_nothing)"
	}
	return text
}

// IsTrue reports whether condor_submit takes a value for true.
func IsTrue(value string) bool {
	number, err := strconv.ParseFloat(value, 64)
	return err == nil && number != 0 || isOneOf(value, "t", "true", "yes")
}

// IsFalse reports whether condor_submit takes a value for false.
func IsFalse(value string) bool {
	number, err := strconv.ParseFloat(value, 64)
	return err == nil && number == 0 || isOneOf(value, "f", "false", "no", "")
}

func isOneOf(value string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(value))
}
