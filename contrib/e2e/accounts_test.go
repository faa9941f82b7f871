//go:build testbed

package e2e

import "fmt"

// giveAccounts gives ada the named accounts on a site until the test ends, with settings as sacctmgr takes them.
// Other tests find her in no account.
func (u *user) giveAccounts(site, names, settings string) {
	u.Helper()
	u.root(site, fmt.Sprintf("sacctmgr -i add account %[1]s cluster=%[2]s && "+
		"sacctmgr -i add user ada account=%[1]s cluster=%[2]s %[3]s", names, site, settings))
	u.leaving = append(u.leaving, func() {
		// The database keeps an account until it has heard of the end of its last job.
		u.admin("reset")
		u.await("the accounts go", func() bool {
			return u.Do("", "root", site, "sacctmgr -i delete user ada; sacctmgr -i delete account "+names).Status == 0
		})
	})
}
