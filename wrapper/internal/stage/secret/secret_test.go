package secret

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Every secret here is made up, and is put together at run time so that no scanner takes this file for a leak.
var (
	noise  = strings.Repeat("q7Zr2LmX9vKd4TbW", 4)
	digest = strings.Repeat("3fa9c07e", 5)
	key    = "-----BEGIN OPENSSH PRIVATE" + " KEY-----\n" + noise + "\n-----END OPENSSH PRIVATE KEY-----\n"
	filled = strings.NewReplacer("NOISE", noise[:34], "DIGEST", digest).Replace
)

func TestVariables(t *testing.T) {
	for want, pairs := range map[bool][]string{
		true: {
			"DBPASS=abc", "SSHPASS=tulip", "PGPASSWORD=p", "MYSQL_PWD=tulip",
			"PASS=hunter2", "HF_TOKEN=t", "MY_TOKEN=0123456789",
			"HF=hf_NOISE", "X=ghp_NOISE", "OPENAI_KEY=NOISE", "KAGGLE_KEY=k", "WANDB_API_KEY=DIGEST", "API_KEY_2=abc",
			"AWS_SECRET_ACCESS_KEY=/NOISE", "PASSWORD_DB=sesame123", "AZURE_STORAGE_CONNECTION_STRING=x",
			"CONN=AccountName=lab;AccountKey=NOISE==",
			"ODBC=Server=db;Uid=ada;Password=tulip", "DB=postgres://u:tulip@h/d",
			"PIP_INDEX_URL=https://TOKEN@host", "HEADER=Authorization: Bearer NOISE",
			"OPTS=--password=tulip -v", "PEM=" + key,
			"HOOK=https://hooks.slack.com/services/T0/B0/NOISE",
			"T=eyJNOISE.eyJNOISE.NOISE", "ID=AKIA" + "Q7ZR2LMX5VKD4TBW",
			"BASH_FUNC_f%%=() { curl -u x --api-key NOISE\n}",
		},
		false: {
			"SORT_KEY=length", "TEXT_KEY=sentence",
			"LABEL_KEY=cell_type_level2", "MODEL_KEY=SequenceClassificationHead",
			"CACHE_KEY=DIGEST", "COMMIT=DIGEST", "RUN_ID=NOISE",
			"TOKENIZERS_PARALLELISM=no", "MAX_TOKENS=512", "NUM_TOKEN=100000",
			"EOS_TOKEN=endoftext", "NEW_TOKEN=<|im_end|>", "TOKEN=sks",
			"PASS=2", "BANDPASS=8to30Hz", "FIRST_PASS=coarse_grid",
			"USE_AUTH_TOKEN=true", "HF_TOKEN=", "TOKEN_FILE=tokens", "GOOGLE_APPLICATION_CREDENTIALS=/home/ada/sa.json",
			"PRIVATE_KEY=keys/me.pem", "PRIVATE_DATA=cohort_2024", "FILE_PAT=sample_1*.txt", "OPENAI_API_KEY=EMPTY",
			"REPO=ssh://git@host/x", "URL=https://host/a@b", "MODEL=hf_hub_download_with_retries_and_backoff",
			"PEPTIDE=AKIALGDEVMKRSTWYHNQF", "PASSWORD_LENGTH=12", "MONKEY=rhesus", "PWD=/work/DIGEST",
		},
	} {
		for _, pair := range pairs {
			if name, value, _ := strings.Cut(filled(pair), "="); IsVariable(name, value) != want {
				t.Errorf("%s: want %t", pair, want)
			}
		}
	}
}

func isFile(t testing.TB, name, content string) bool {
	name = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return IsFile(name, int64(len(content)))
}

func TestCredentialFiles(t *testing.T) {
	fromHex := func(digits string) string { data, _ := hex.DecodeString(digits); return string(data) }
	for name, content := range map[string]string{
		".npmrc": "//registry.example/:_authToken=abc", "rclone.conf": "[s3]", "kaggle.json": "{}", ".s3cfg": "x",
		"me.keytab": "x", "server.key_secret": "x", ".bash_history": "ls",
		".Rhistory": "q()", ".netrc.bak": "x", "id_rsa": "x",
		".Renviron": "GITHUB_PAT=NOISE", "prod.env": "\ufeffLR=1\r\nDB_PASSWORD = tulip\r\n",
		".env.local":           "export MY_TOKEN='a long phrase'",
		"windows.env":          "\xff\xfe" + strings.Join(strings.Split("API_KEY=tulip\r\n", ""), "\x00") + "\x00",
		"service-account.json": fmt.Sprintf(`{"type": "service_account", "data": %q}`, key),
		"deploy_key.bak":       key, "proxy": "-----BEGIN CERTIFICATE-----\n" + noise + "\n" + key,
		"a.ppk":       "PuTTY-User-Key-File-3: ssh-rsa",
		"locked.pem":  strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1),
		"copy.json":   `{"username":"ada","key":"DIGEST"}`,
		"config.yaml": "db:\n  password: tulip\n", "hf_token.txt": "NOISE\n",
		"wandb.key": "DIGEST", "train.py": `wandb.login(key="DIGEST")`, "db.R": `password <- "tulip"`,
		"env.py": `os.environ["MY_TOKEN"] = "sesame123"`,
		"run.sh": "fetch --password hunter2 x", "default.sh": ": ${DB_PASSWORD:-tulip}",
		"a.ipynb": strings.Repeat("x", 2*textSize) + `", "login(api_key=\"tulip\")\n"`, "b.ipynb": `"a\nhf_NOISE"`,
		"run.log": "+ export WANDB_API_KEY=DIGEST", "requirements.txt": "git+https://NOISE@host/x",
		"kt": fromHex("0502000000470001000b4558"), "store": fromHex("30820a0102010330820a0106092a864886f70d01070100"),
		"key.der": fromHex("302e020100300506032b657004220420"),
	} {
		if !isFile(t, name, filled(content)) {
			t.Errorf("%s would be copied", name)
		}
	}
}

func TestAPasswordIsKnownByItsPlace(t *testing.T) {
	withPassword := strings.NewReplacer("PW", "Zq8"+"tulip77x").Replace
	for want, texts := range map[bool][]string{
		true: {
			`psycopg2.connect("host=db user=ada password=PW")`, `connect('user=ada password=tulip host=db')`,
			`dbConnect(drv, user="ada", pwd="PW")`, `os.getenv("DB_PASSWORD", "PW")`, `cfg.get("password", "PW")`,
			`os.environ.get('DB_PASSWORD', 'tulip')`, `Sys.getenv("API_KEY", unset = "PW")`, "setenv DB_PASSWORD PW",
			"<db><password>PW</password></db>", `get(url, auth=("ada","PW"))`, `HTTPBasicAuth(user, "tulip")`,
			`ftp.login("ada", "PW")`, "curl -u ada:PW https://h", "curl -s \\\n  --user 'ada:tulip' h", "-u ada:PW",
			"mysql -uada -pPW", "mysqldump -pPW db", "sshpass -p PW ssh h", "docker login -u ada -p PW",
			"host: db\npassword: PW\n",
		},
		false: {
			`connect(f"user={user} password={password}")`, `connect("user=%s password=%s" % pair)`,
			`connect("password=" + password)`, `python -c "connect(user=u, password=pw)"`, `pwd="results"`,
			`{"pass": "round1"}`, `os.getenv("DB_PASSWORD", "")`, `os.getenv("EOS_TOKEN", "endoftext")`,
			`os.getenv("API_KEY", "EMPTY")`, `row.get("token", "CD8alpha1")`, `ini.get("secret", "user")`,
			"setenv DB_PASSWORD $1", "setenv SORT_KEY length", "<password>${env.P}</password>", "use <password> here",
			"<token>interleukin6</token>", `auth=(user, password)`, `curl -u "ada:$P" h`, "curl -u ada https://h",
			"docker run -u 1000:1000 x", "python -u a.py", "mysql -uada -p db", `mysql -p"$P"`, "mysql db; mkdir -pv a",
			"sshpass -p $P ssh h", "sshpass -f file ssh -p 22 h", "    password: str\n", "password = password1\n",
		},
	} {
		for _, text := range texts {
			text = withPassword(text)
			if InCode(text) != want || isFile(t, "a.txt", text) != want || want && !IsVariable("A", text) {
				t.Errorf("%s: want %t", text, want)
			}
		}
	}
}

func TestUTF16IsReadInEachForm(t *testing.T) {
	text := strings.Repeat("a note\r\n", headSize) + "password: Zq8" + "tulip77x\r\n"
	spaced := strings.Join(strings.Split(text, ""), "\x00")
	for _, content := range []string{"\xff\xfe" + spaced + "\x00", "\xfe\xff\x00" + spaced, spaced + "\x00"} {
		if !isFile(t, "notes.txt", content) {
			t.Errorf("%q would be copied", content[:8])
		}
	}
}

func TestTheLineOfASecretIsFound(t *testing.T) {
	for content, want := range map[string]int{"LR=1\n\nDB_PASSWORD=tulip\n": 3, key: 0} {
		name := filepath.Join(t.TempDir(), ".env")
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := Line(name); got != want {
			t.Errorf("line %d, want %d", got, want)
		}
	}
}

func TestDataIsNotTakenForACredential(t *testing.T) {
	for name, content := range map[string]string{
		"id_001.fastq": "@r\nACGT\n+\nIIII\n", "id_rsa.pub": "ssh-rsa NOISE ada",
		".env": "THRESH=0.9\nSORT_KEY=length\n", ".netrc": "",
		".env.example": "API_KEY=your-key-here\nHF_TOKEN=hf_" +
			strings.Repeat("x", 34) + "\nPASSWORD=\nSECRET=${SECRET}\n",
		".Renviron": "R_LIBS_USER=~/R", ".npmrc": "fund=false", "ca.pem": "-----BEGIN CERTIFICATE-----\n" + noise,
		"answer.key": "a\nb\n", "tokens.txt": "the\nof\n",
		"history.csv": "epoch,loss", "config.yaml": "pad_token: '[PAD]'\nkey: image\n",
		"parse.py": `if line == "-----BEGIN RSA PRIVATE KEY-----": end = "-----END RSA PRIVATE KEY-----"`,
		"login.py": "def f(password: str, api_key=None):\n  password = getpass('Password: ')\n" +
			"  token = os.environ['HF_TOKEN']\n" +
			"  connect(password=args.password, url=f'db://{user}:{password}@h')\n  if password == 'tulip': pass\n",
		"run.sh": "export API_KEY=$(cat key)\nfetch --password \"$1\" --token $T\n",
		"README": "The --password option.\nPassword: required",
	} {
		if isFile(t, name, filled(content)) {
			t.Errorf("%s would be withheld", name)
		}
	}
}

// researchData returns files of about the given size that are full of what looks random.
func researchData(size int) map[string]string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(alphabet string, n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	var printable string
	for c := '!'; c <= '~'; c++ {
		printable += string(c)
	}
	hash := func(n int) string { return pick("0123456789abcdef", n) }
	files := map[string]string{}
	for _, kind := range []struct {
		name string
		line func() string
	}{
		{"reads.fastq", func() string { return "@r:1:2\n" + pick("ACGT", 100) + "\n+\n" + pick(printable, 100) }},
		{"peptides.csv", func() string {
			return "AKIA" + pick("ACDEFGHIKLMNPQRSTVWY", 16) + ",0." + pick("0123456789", 6)
		}},
		{"SHA256SUMS", func() string { return hash(64) + "  key_" + hash(4) + ".bam" }},
		{"samples.json", func() string { return fmt.Sprintf(`{"token": %q, "key": %q},`, hash(32), hash(40)) }},
		{"plots.ipynb", func() string { return base64.StdEncoding.EncodeToString([]byte(pick(printable, 300))) }},
	} {
		var text strings.Builder
		for text.Len() < size {
			text.WriteString(kind.line() + "\n")
		}
		files[kind.name] = text.String()
	}
	return files
}

func TestResearchDataHoldsNoSecret(t *testing.T) {
	for name, content := range researchData(textSize) {
		if isFile(t, name, content) {
			t.Errorf("%s would be withheld", name)
		}
	}
}

func TestEveryGradedWordPassesTheQuickTest(t *testing.T) {
	for _, words := range [][]string{sureEndings, likelyEndings, likelyWords, possibleWords} {
		for _, word := range words {
			if !mayBeGraded([]byte(word)) || !mayBeGraded([]byte(strings.ToUpper(word))) {
				t.Errorf("%s is never looked at in a text", word)
			}
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(`"password\": 'a' --token x://u:p@h BEGIN PRIVATE KEY-----\n`)
	f.Fuzz(func(t *testing.T, text string) {
		IsVariable(text, text)
		if !InCode(text + "\n\nhf_" + noise) {
			t.Errorf("%q hides the token that follows it", text)
		}
	})
}

func BenchmarkText(b *testing.B) {
	for name, content := range researchData(textSize) {
		b.Run(name, func(b *testing.B) {
			text := []byte(content)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				inText(text, false)
			}
		})
	}
}
