//go:build testbed

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// madeUp is part of every secret in these tests.
const madeUp = "q7Zr2LmX9vKd4TbWq7Zr2LmX9vKd4TbWab"

// expectNoSecretOnBeta looks in the files that jobrace or a job may have written there.
func expectNoSecretOnBeta(u *user) {
	u.expectEqual("the files with a secret", u.root("beta", "grep -rls "+madeUp+" ~ada/; :"), "")
}

func TestTwinsWithSecretsAround(t *testing.T) {
	key := "-----BEGIN OPENSSH PRIVATE" + " KEY-----\n" + madeUp + madeUp + "\n-----END OPENSSH PRIVATE KEY-----\n"
	runTwins(t, map[string]twin{
		"data with the names of credentials": {
			files: bashJob("cat in/*.fastq | wc -l; python3 fit.py; wc -l <ca.pem",
				"in/id_001.fastq", "@r\nACGT\n+\nIIII\n", "in/s1.fastq", "@r\nACGT\n+\nIIII\n", ".env", "THRESH=0.9\n",
				"fit.py", "import os\nprint(open('.env').read().strip() if os.path.exists('.env') else 'default')\n",
				"ca.pem", "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"),
			commands: "sbatch -Q -o out job.sh; finish; cat out", travels: 1, want: "8\nTHRESH=0.9\n3\n",
		},
		"credentials that the job does not use": {
			files: bashJob("env >"+twinSignals+"variables; cat data.txt",
				"data.txt", "data\n", ".npmrc", "//registry.example/:_authToken="+madeUp,
				"rclone.conf", "[s3]\npass = "+madeUp,
				"kaggle.json", `{"key":"`+madeUp+`"}`, "service-account.json", `{"private_key":"`+madeUp+`"}`,
				".Renviron", "GITHUB_PAT="+madeUp, ".s3cfg", "secret_key = "+madeUp, "prod.env", "DB_PASSWORD="+madeUp,
				"me.keytab", madeUp, "server.key_secret", madeUp,
				".bash_history", "login "+madeUp, "deploy_key.bak", key,
				"notes.ipynb", `{"source": ["login(\"hf_`+madeUp+`\")"]}`, "old.log", "+ export MY_TOKEN="+madeUp),
			commands: "S=" + madeUp + `; export DBPASS=1$S SSHPASS=2$S HF=hf_$S PIP_INDEX_URL=https://3$S@host
export AZURE_STORAGE_CONNECTION_STRING="AccountName=a;AccountKey=4$S"
sbatch -Q -o out job.sh; finish; cat out`,
			travels: 1, want: "data\n",
			check: func(u *user) {
				expectNoSecretOnBeta(u)
				u.expect("grep -c -e ^SLURM_JOB_ID= -e "+madeUp+" "+twinSignals+"variables", "1\n")
				u.expect("jobrace explain job.sh | grep -c 'like credentials: .*deploy_key.bak'", "1\n")
			},
		},
		"a secret that the script names": {
			files:    bashJob("echo ${#HF_TOKEN}"),
			commands: "HF_TOKEN=hf_" + madeUp + " sbatch -Q -o out job.sh; finish; cat out", want: "37\n",
			stays: "`allow: [HF_TOKEN]`", check: expectNoSecretOnBeta,
		},
	})
}

// remedyIn returns the line for the federation file that a reason offers with the given key.
func remedyIn(u *user, reason, key string) string {
	u.Helper()
	line := regexp.MustCompile("`(" + key + ": .*?)`").FindStringSubmatch(reason)
	if line == nil {
		u.Fatalf("%q offers no %s", reason, key)
	}
	return line[1]
}

func TestEachRemedyForAWithheldSecretGivesTheRightResult(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha")
	for _, c := range []struct{ name, prepare, submit, key, want string }{
		{"named", "", `DB_PASSWORD=$S sbatch --wrap 'echo $DB_PASSWORD'`, "allow", madeUp},
		{"implied", "", `WANDB_API_KEY=$S sbatch --wrap ': wandb; printenv WAND""B_API_KE""Y'`, "allow", madeUp},
		{"unneeded", "", `HF_TOKEN=hf_$S sbatch --wrap ': transformers; env | grep -c hf_; :'`, "assume", "0"},
		{"argument", `printf '#!/bin/sh\necho $2' >say.sh`, "sbatch say.sh --api-key $S", "allow", madeUp},
		{"loaded", `echo API_KEY=$S >.env`, `sbatch --wrap ': dotenv; cut -d= -f2 .e""nv'`, "send", madeUp},
		{"sourced", `echo API_KEY=$S >a.env`, `sbatch --wrap '. ./a.env; printf "%s\n" $API_KEY'`, "send", madeUp},
		{
			"glob", `mkdir in; echo n=1 >in/a.cfg; echo password=$S >in/b.cfg`,
			`sbatch --wrap 'cat in/*.cfg | wc -l'`, "send", "2",
		},
		{
			"folder", `mkdir in; echo 1 >in/a; echo x >in/.netrc`,
			`sbatch --wrap 'cat $(find in -name a)'`, "assume", "1",
		},
	} {
		enter := "S=" + madeUp + "; mkdir -p " + c.name + "; cd " + c.name + "; export SBATCH_OUTPUT=out\n"
		submit := func() string { return strings.Fields(u.run(enter + c.submit))[3] }
		u.configure(alphaAndBeta)
		u.run(enter + c.prepare)
		id := submit()
		reason := u.awaitSibling(id, "beta", "skipped", "").Reason
		u.expectEqual(c.name+": the secrets there", u.on("beta", "grep -rls "+madeUp+" "+u.name+"/"+c.name+"; :"), "")
		explained := u.run(enter + strings.Replace(c.submit, "sbatch", "jobrace explain", 1))
		remedy := remedyIn(u, reason, c.key)
		u.expectEqual(c.name+": explain's remedy", remedyIn(u, explained, c.key), remedy)
		u.run("scancel " + id)
		if c.key == "send" {
			u.configure(alphaAndBeta + remedy + "\n")
		} else {
			u.configure(withBeta(remedy))
		}
		u.awaitState(submit(), "completed")
		u.expect(enter+"cat out", c.want+"\n")
	}
	u.on("beta", "rm -r "+u.name)
}

func TestASecretAddedWhileTheJobWaitsKeepsThePeerOut(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.write("settings.sh", "RATE=1\n")
	id := u.sbatch(`-o out --wrap '. ./settings.sh; echo $RATE'`)
	u.await("a sibling on beta", func() bool { return len(u.queue("beta")) == 1 })
	u.write("settings.sh", "RATE=2\nAPI_KEY="+madeUp+"\n")
	u.admin("free", "beta")
	u.await("a reason", func() bool { return strings.Contains(u.statuses(id)[0].on("beta").Reason, "settings.sh") })
	u.admin("free", "alpha")
	u.awaitEmpty("alpha")
	u.expect("cat out", "2\n")
	u.expect("ssh beta cat "+u.name+"/settings.sh", "RATE=1\n")
}
