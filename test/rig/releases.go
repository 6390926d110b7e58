package rig

import (
	"os/exec"
	"testing"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// Releases are the commits of the earlier releases, which test/setup.sh builds.
var Releases = []string{"1e5a134"}

// ReleaseTree returns the directory with a release's source, and its binaries
// under bin. It skips the test in a checkout whose history lacks the release.
func ReleaseTree(t *testing.T, commit string) string {
	t.Helper()
	tree, err := cluster.Installed("releases/" + commit)
	if err == nil {
		return tree
	}
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", commit+"^{commit}").Run() != nil {
		t.Skipf("the history lacks the release %s; run: git fetch --unshallow", commit)
	}
	t.Fatal(err)
	return ""
}
