package secret

import (
	"slices"
	"strings"
)

// A grade is how strongly a name says that its value is a secret.
type grade int

const (
	innocent grade = iota
	// possible is a name such as KEY, whose value must look random.
	possible
	// likely is one such as TOKEN, whose value in a variable must not be a short word or number.
	likely
	// sure is one such as PASSWORD, whose value must only be more than a placeholder.
	sure
)

// Endings are matched against a name in lower case without its separators, and words against its last word.
var (
	sureEndings = strings.Fields(`password passwd passphrase secret apikey accesskey secretkey privatekey accountkey
		clientkeydata kagglekey apitoken accesstoken authtoken refreshtoken bearertoken bottoken hftoken hubtoken
		ghtoken storageconnectionstring dbpass sshpass sqlpass pgpass ftppass smtppass mailpass userpass adminpass
		sqlpwd dbpwd`)
	likelyEndings = strings.Fields(`token pass pwd credential credentials creds cookie jwt webhook webhookurl
		authorization`)
	likelyWords   = strings.Fields("pw auth")
	possibleWords = strings.Fields("keys pat dsn sig signature")
	// dataWords, before KEY, TOKEN or PASS, give them another sense.
	dataWords = strings.Fields(`cache hash sort primary foreign public pub host inchi object s3 run sample scene
		page next eos bos pad unk sep cls mask start end stop special placeholder instance class
		first second last forward backward band low high by com`)
	// aboutWords end the names that say where a secret is or what it is like.
	aboutWords = strings.Fields("file path dir name id length len size type env var field prompt hash method mode")
)

func hasEnding(text string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(text, ending) })
}

func gradeOf(name string) grade {
	words := wordsOf(strings.TrimRight(name, "0123456789"))
	if len(words) == 0 {
		return innocent
	}
	whole, last := strings.Join(words, ""), words[len(words)-1]
	switch {
	case hasEnding(whole, sureEndings):
		return sure
	case slices.Contains(aboutWords, last) || hasDataSense(words):
		return innocent
	case hasEnding(whole, likelyEndings) || slices.Contains(likelyWords, last):
		return likely
	}
	for i := range words {
		if hasEnding(strings.Join(words[:i], ""), sureEndings) {
			return likely
		}
	}
	if strings.HasSuffix(whole, "key") || slices.Contains(possibleWords, last) ||
		slices.Contains(words, "token") || slices.Contains(words, "key") {
		return possible
	}
	return innocent
}

// namesPassword is for the names that are short for one.
func namesPassword(name string) bool {
	words := wordsOf(name)
	return len(words) > 0 && slices.Contains([]string{"pwd", "pass", "pw"}, words[len(words)-1])
}

func hasDataSense(words []string) bool {
	for _, ending := range []string{"key", "token", "pass"} {
		before, found := strings.CutSuffix(words[len(words)-1], ending)
		if before == "" && len(words) > 1 {
			before = words[len(words)-2]
		}
		if found && slices.Contains(dataWords, before) {
			return true
		}
	}
	return false
}

// wordsOf splits snake_case, kebab-case and camelCase into words in lower case.
func wordsOf(name string) (words []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		isSeparator := i == len(name) || classes[name[i]]&alphanumeric == 0
		if !isSeparator && (i == 0 || classes[name[i-1]] != lower || classes[name[i]] != upper) {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		start = i
		if isSeparator {
			start++
		}
	}
	return words
}

// fits reports whether a value under a name of this grade is a secret. isVariable says that the name is that of an
// environment variable or an option, and not of a field or a program's variable.
func (g grade) fits(name, value string, isVariable bool) bool {
	switch {
	case g == innocent || isReference(value):
		return false
	case looksRandom(value):
		return true
	case g == possible || isPlaceholder(name, value):
		return false
	case g == sure:
		return true
	}
	const shortestWord, shortestNumber = 8, 10
	has := classesIn(value)
	switch {
	case !isVariable:
		return false
	case has&letter == 0:
		return len(value) >= shortestNumber && !strings.Contains(value, ".")
	}
	return len(value) >= shortestWord || has&digit != 0 && len(value) > 5
}
