package rig

import (
	"os/exec"
	"testing"

	"github.com/rouse-scaler/rouse/test/cluster"
)

// LatestRelease is the commit from which a rolling upgrade must work. test/setup.sh builds it.
const LatestRelease = "f50adf9"

// ReleaseTree returns the directory with the latest release's source, and its binaries
// under bin. It skips the test in a checkout whose history lacks the release.
func ReleaseTree(t *testing.T) string {
	t.Helper()
	tree, err := cluster.Installed("releases/" + LatestRelease)
	if err == nil {
		return tree
	}
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", LatestRelease+"^{commit}").Run() != nil {
		t.Skipf("the history lacks the release %s; run: git fetch --unshallow", LatestRelease)
	}
	t.Fatal(err)
	return ""
}
