package secret

import (
	"bytes"
	"strings"
)

// shortestToken is the length below which a word is not compared with the forms.
const shortestToken = 20

// A form is how the tokens of one service begin, and how many characters follow at least.
type form struct {
	prefix string
	length int
	// joined says that _ and - may be among them.
	joined bool
}

var forms = []form{
	{"hf_", 30, false}, {"api_org_", 30, false}, // Hugging Face
	{"wandb_v1_", 30, true}, {"KGAT_", 30, false}, {"eyJhcGlfYWRkcmVzcyI6", 30, true}, // W&B, Kaggle, Neptune
	{"sk-", 30, false}, {"sk-proj-", 20, true}, {"sk-svcacct-", 20, true}, {"sk-admin-", 20, true}, // OpenAI
	{"sk-ant-", 20, true}, {"sk-or-", 30, true}, {"gsk_", 40, false}, {"xai-", 40, false}, {"pplx-", 40, false},
	{"r8_", 34, false}, {"nvapi-", 40, true}, {"lsv2_", 40, true}, {"dapi", 32, false},
	{"ghp_", 30, false}, {"gho_", 30, false}, {"ghu_", 30, false}, {"ghs_", 30, false}, {"ghr_", 30, false},
	{"github_pat_", 30, true}, {"glpat-", 20, true}, {"gldt-", 20, true}, {"glrt-", 20, true},
	{"pypi-AgE", 30, true}, {"npm_", 36, false}, {"dckr_pat_", 24, true},
	{"AIza", 35, true}, {"GOCSPX-", 24, true}, // Google
	{"xoxb-", 20, true}, {"xoxp-", 20, true}, {"xapp-", 20, true}, // Slack
	{"sk_live_", 16, false}, {"rk_live_", 16, false}, {"tskey-", 20, true}, {"AGE-SECRET-KEY-1", 50, false},
}

// isToken judges a whole word of letters, digits, _ and -. after is the text that follows it.
func isToken(word, after []byte) bool {
	for _, f := range forms {
		if word[0] != f.prefix[0] || len(word) < len(f.prefix)+f.length || string(word[:len(f.prefix)]) != f.prefix {
			continue
		}
		rest := string(word[len(f.prefix):])
		if classesIn(rest)&joiner == 0 && isVaried(rest) || f.joined && looksRandom(rest) {
			return true
		}
	}
	isJWT := bytes.HasPrefix(word, []byte("eyJ")) && bytes.HasPrefix(after, []byte(".eyJ"))
	return isJWT || isAWSKey(word)
}

// isAWSKey wants a character that stands for no amino acid, since a peptide may begin with AKIA too.
func isAWSKey(word []byte) bool {
	return len(word) == 20 && (bytes.HasPrefix(word, []byte("AKIA")) || bytes.HasPrefix(word, []byte("ASIA"))) &&
		classesIn(string(word))&^(upper|digit) == 0 && bytes.ContainsAny(word, "234567BJOUZ")
}

// hasPrivateKey wants a key's body after its heading, which programs and manuals mention without one.
func hasPrivateKey(text []byte) bool {
	if bytes.HasPrefix(text, []byte("PuTTY-User-Key-File-")) {
		return true
	}
	const heading, headerRoom = "PRIVATE KEY", 240
	for {
		before, after, found := bytes.Cut(text, []byte(heading))
		if !found {
			return false
		}
		text = after
		body := string(after[:min(len(after), headerRoom)])
		body, isHeading := strings.CutPrefix(strings.TrimLeft(strings.TrimPrefix(body, " BLOCK"), " "), "----")
		if !isHeading || !bytes.Contains(before[max(len(before)-30, 0):], []byte("BEGIN ")) {
			continue
		}
		if hasKeyBody(strings.TrimPrefix(body, "-")) {
			return true
		}
	}
}

// hasKeyBody reports whether a line of base64 comes next, or a long one soon,
// as after headers or in a program's strings.
func hasKeyBody(text string) bool {
	const shortestLine = 40
	text, _, isClosed := strings.Cut(strings.NewReplacer(`\n`, "\n", `\r`, "").Replace(text), "-----END")
	isForeign := func(r rune) bool {
		return r > 0x7f || classes[r]&alphanumeric == 0 && !strings.ContainsRune("+/=", r)
	}
	for run := range strings.FieldsFuncSeq(text, isForeign) {
		if len(run) >= shortestLine && classesIn(run)&letter != 0 || isClosed && run == strings.TrimSpace(text) {
			return true
		}
	}
	return false
}

var webhooks = []string{"hooks.slack.com/services/", "discord.com/api/webhooks/"}

// isSecretURL judges what follows a scheme and "://". In settings, the user of a web address is taken for a token.
func isSecretURL(scheme string, rest []byte, isSettings bool) bool {
	address := string(rest[:valueLength(rest, " \t\r\n\"'\\")])
	for _, webhook := range webhooks {
		if path, found := strings.CutPrefix(address, webhook); found {
			return looksRandom(path)
		}
	}
	authority, _, _ := strings.Cut(address, "/")
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return false
	}
	user, password, _ := strings.Cut(authority[:at], ":")
	if password != "" {
		return sure.fits("", password, true)
	}
	return !isReference(user) && (looksRandom(user) || isSettings && strings.HasSuffix(scheme, "https"))
}
