package software

import (
	"strings"
	"testing"
)

// fakeSpack answers `spack load --sh` as Spack does, with whole new values.
const fakeSpack = `mkdir -p spack/{bin,opt/{tool,helper}/{bin,.spack}} site/bin; cd spack
touch opt/{tool,helper}/.spack/spec.json
printf '#!/bin/sh\necho helped\n' >opt/helper/bin/helper
printf '#!%s/opt/helper/bin/helper\n' $PWD >opt/tool/bin/script
printf '#!/bin/sh\necho $TOOL_MODE\n' >opt/tool/bin/tool
cat >bin/spack <<END
#!/bin/bash
case "\$*" in
  'load --sh tool@1 +x') echo "export PATH='$PWD/opt/tool/bin:\$PATH'; export TOOL_MODE='a b';" ;;
  'load --sh external') echo "export PATH='$PWD/opt/tool/bin:$HOME/site/bin:\$PATH';" ;;
  'unload --sh inherited') echo "export PATH=/usr/bin:/bin;" ;;
  *) exit 3 ;;
esac
END
chmod +x bin/* opt/*/bin/*`

func (r *trial) readSpack(calls ...string) (SpackCopy, bool) {
	var words [][]string
	for _, call := range calls {
		words = append(words, strings.Fields(call))
	}
	use := UseOfSpack(words)
	if use == nil {
		return SpackCopy{}, false
	}
	return use.Read(r.do(r.home, "set +e; PATH=$PWD/spack/bin:$PATH\n"+use.Script()))
}

func TestAStandInLoadsTheCopiesOfSpacksPackages(t *testing.T) {
	r := newTrial(t, fakeSpack)
	spack, ok := r.readSpack("unload absent", "load tool@1 +x", "load --sh tool@1 +x")
	finder := &Finder{UserHome: r.home, IsUsers: func(string) bool { return false }}
	finder.MayTake = func(string) bool { return true }
	if err := r.set.AddSpack(finder, spack); err != nil || !ok {
		t.Fatal(ok, err)
	}
	b := finder.Bundles()[0]
	if err := r.settle(finder, b); err != nil {
		t.Fatal(err)
	}
	got := r.do(r.home, "rm -r spack; . "+b.There+"/"+spackSetup+`
(spack load tool@1 +x; tool; script); (eval $(spack load --sh tool@1 +x); tool)
spack unload absent || echo $?; spack load other 2>/dev/null || echo $?`)
	if got != "a b\nhelped\na b\n3\n1\n" {
		t.Error(got)
	}
}

func TestSpackIsNotStoodInForIfThatWouldDoOtherwise(t *testing.T) {
	r := newTrial(t, fakeSpack)
	for _, calls := range [][]string{
		{"load absent"}, {"load external"}, {"load tool@1 +x", "install zlib"}, {"load tool@1 +x", ""},
		{"load tool@1 +x", "unload absent"}, {"unload inherited", "load tool@1 +x"},
	} {
		if _, ok := r.readSpack(calls...); ok {
			t.Error(calls)
		}
	}
}
