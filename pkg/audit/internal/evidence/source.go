// Package evidence holds what was found out about a kubeconfig, as plain values and without
// judgement. Nothing here is open, so a test can write any of it by hand.
package evidence

import (
	"crypto/x509"
	"io/fs"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Source is what is known of a file, or of a list that kubectl would merge.
type Source struct {
	// A source has a Config, or is Invalid, or was Skipped, or is an InstallDir without a kubeconfig.
	Config     *kubeconfig.Config
	Invalid    *kubeconfig.InvalidError
	Skipped    *Skipped
	InstallDir *InstallDir

	// Files are the files behind it. A stream has none.
	Files []string
	// Args select the source and its route on a command line.
	Args []string
	// Flags are kubectl's. With a CurrentContext, only that one is audited.
	Flags clientcmd.ConfigOverrides
	// Selected names the contexts to audit.
	Selected []string
	Shadows  []kubeconfig.Shadow
	// Modes are those of the kubeconfigs, and of the keys and tokens that they name.
	Modes []Mode
	// Emptied is the edit of Belay's that left a source without contexts as it is now, or nil.
	Emptied *kubeconfig.PastEdit
	Now     time.Time
	// WarnWithin is the user's notice, or zero.
	WarnWithin time.Duration
}

// Skipped is something in a folder that was not looked at.
type Skipped struct {
	Path string
	Err  error
}

// Mode is that of a regular file.
type Mode struct {
	Path        string
	Mode        fs.FileMode
	HoldsSecret bool
}

// InstallDir is a folder of openshift-install.
type InstallDir struct {
	Path      string
	StatePath string
	// StateErr is fs.ErrNotExist where there is no state.
	StateErr error
	// StateCAs sign the API server that the state would install.
	StateCAs   []*x509.Certificate
	ShortLived []*x509.Certificate

	// HasAdmin says that auth/kubeconfig is there, and AdminLoads that kubectl can load it.
	HasAdmin   bool
	AdminLoads bool
	AdminCAs   []*x509.Certificate
	AdminAt    kubeconfig.Position
}
