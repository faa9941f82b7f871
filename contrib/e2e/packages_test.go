//go:build testbed

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var buildPackages = sync.OnceValue(func() error {
	output, err := exec.Command("../packaging/build.sh", filepath.Join(scratch, "packages")).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, output)
	}
	return err
})

// packageFile is called before a bed is taken, so that none stands idle during the build.
func packageFile(t *testing.T, pattern string) string {
	t.Parallel()
	err := buildPackages()
	files, _ := filepath.Glob(filepath.Join(scratch, "packages", pattern))
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	return files[0]
}

// download returns the name that the sites know the file by.
func (u *user) download(file string) string {
	if output, err := exec.Command("cp", file, filepath.Join(u.Share, "rw", u.name)).CombinedOutput(); err != nil {
		u.Fatal(err, string(output))
	}
	return u.shared(filepath.Base(file))
}

func TestTheDebInstallsBesideTheRealCommands(t *testing.T) {
	deb := packageFile(t, "*.deb")
	t.Run("and races a job, once its module is loaded", func(t *testing.T) {
		u := newUser(t, alphaAndBeta)
		const checksums = "type -P sbatch squeue condor_submit | xargs sha256sum"
		before := u.on("alpha", checksums)
		u.root("alpha", "dpkg --install "+u.download(deb))
		t.Cleanup(func() {
			u.root("alpha", "dpkg --purge jobrace && test ! -e /usr/lib/jobrace")
		})
		if after := u.on("alpha", checksums); after != before {
			t.Errorf("the real commands were\n%sand are\n%s", before, after)
		}
		session := strings.Replace(u.environment(), "PATH="+prefix+"/bin:$PATH ", "", 1)
		u.expectMatch(u.Do("", "on", "alpha", session+"jobrace --version; jobrace doctor alpha").Stdout,
			`^jobrace version \d+\.\d+\.\d+`, `remedy: .*export PATH=/usr/lib/jobrace/bin:`)

		u.admin("busy", "alpha")
		load := "mkdir -p modules/jobrace; cp /usr/share/jobrace/modulefile modules/jobrace/1; module use modules; " +
			"module load jobrace; "
		u.expectMatch(
			u.on("alpha", session+load+"timeout 50 sbatch --wait -o out job.sh && cat out && jobrace agent stop"),
			`^hello from beta$`,
		)
	})
}

func TestTheRPMInstallsBesideTheRealCommands(t *testing.T) {
	if _, err := exec.LookPath("rpm"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	file, root := packageFile(t, "*.rpm"), t.TempDir()
	const installAndUse = `rpm --root "$1" --nodeps --install "$2" 2>/dev/null; cd "$1/usr"
ls bin; ls share/man/man1/jobrace.1 lib/systemd/user; bin/jobrace demo | tail -n 1`
	output, err := exec.Command("bash", "-ec", installAndUse, "bash", root, file).CombinedOutput()
	const want = "jobrace\nshare/man/man1/jobrace.1\n\nlib/systemd/user:\njobrace.service\n" +
		"The job ran once, on gamma, and its files are back at home.\n"
	if err != nil || string(output) != want {
		t.Errorf("%v:\n%s", err, output)
	}
}
