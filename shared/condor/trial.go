package condor

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/shell"
)

// Every release adds submit commands, and only condor_submit can tell one from a macro of the user's. So the lines
// that jobrace does not know are tried in a dry run, and the attributes that they add to an ad are noted.

// TrialArguments make condor_submit print the ad of the description on its standard input, and do nothing else.
var TrialArguments = []string{"-disable", "-dry-run", "-", "-"}

const bareTrial = "executable = /bin/true\nshould_transfer_files = YES\n"

// plainCommands are the commands outside the table of keywords that need no trial.
var plainCommands = strings.Fields(
	// These are read from the ad by other means.
	`args arguments env environment error initial_dir initialdir input iwd output prio stderr stdin stdout
	transfer_error transfer_input transfer_output universe use_scitokens use_x509userproxy ` +
		// These concern only home's queue, logs and accounts, or change no result.
		`accounting_group accounting_group_user batch_id batch_name copy_to_spool coresize dagman_log description
	dont_encrypt_input_files dont_encrypt_output_files email_attributes hold image_size job_ad_information_attrs
	job_lease_duration job_machine_attrs job_machine_attrs_history_length jobset keep_claim_idle kill_sig_timeout
	leave_in_queue load_profile log log_xml match_list_length max_job_retirement_time nice_user notification notify_user
	preferences project_name rank run_as_owner skip_filechecks starter_debug stream_input submit_event_notes
	submit_event_notes_attrs submit_event_user_notes ulog_execute_attrs ` +
		// These begin statements.
		`elif else endif if include queue use`)

var macroReference = regexp.MustCompile(`\$\(\w+\)`)

// trial returns a description with the lines that jobrace does not know, or nothing if there are none.
// It has no includes and no queue items, so trying it runs none of the user's programs.
func (s Source) trial() string {
	tried, needed := map[string]bool{}, false
	for name := range s.macros {
		if !shell.IsName(name) || slices.Contains(plainCommands, name) {
			continue
		}
		// Some commands count only beside a request.
		tried[name] = !IsCommand(name) || strings.HasPrefix(name, "request_")
		needed = needed || !IsCommand(name)
	}
	if !needed {
		return ""
	}
	text := bareTrial
	for _, name := range slices.Sorted(maps.Keys(tried)) {
		if !tried[name] {
			continue
		}
		// What only the queue statement defines gets a value that suits most commands.
		value := macroReference.ReplaceAllStringFunc(s.macros[name], func(reference string) string {
			if other := strings.ToLower(reference[2 : len(reference)-1]); tried[other] && other != name {
				return reference
			}
			return "1"
		})
		text += fmt.Sprintf("%s = %s\n", name, strings.TrimRight(value, `\`))
	}
	return text
}

// Tried returns the source with what dry runs tell of its unknown lines. dryRun gives a description to condor_submit
// with TrialArguments, and returns what that prints. If it fails, any attribute that is not accounted for is suspect.
func (s Source) Tried(dryRun func(description string) string) Source {
	text := s.trial()
	if text == "" {
		return s
	}
	adOf := func(text string) Ad {
		for ad := range DryRunJobs(dryRun(text + "queue\n")) {
			return ad
		}
		return nil
	}
	whole, bare := adOf(text), adOf(bareTrial)
	s.untried, s.made = whole == nil || bare == nil, map[string]bool{}
	for name := range whole {
		if _, usual := bare[name]; !usual && !s.untried {
			s.made[name] = true
		}
	}
	return s
}

// isUnknown reports whether the attribute with that lower-case name comes from a command that jobrace does not know.
func (s Source) isUnknown(name string) bool {
	return !isAccountedFor(name) && !s.attributes[name] && (s.made[name] || s.untried && s.isUnexplained(name))
}
