package journal

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

const fallbacksFolder = "detours"

// Server is how a kubeconfig leads to a cluster. Private addresses repeat, so the bastion is part of it.
type Server struct {
	Address string      `json:"server"`
	Bastion string      `json:"bastion"`
	Trusts  []certs.Pin `json:"trusts"`
}

// Equals says that both are the same in every part.
func (s Server) Equals(other Server) bool {
	return s.Address == other.Address && s.Bastion == other.Bastion && slices.Equal(s.Trusts, other.Trusts)
}

// Fallback lets the same command finish a run that has taken away the kubeconfig's server.
type Fallback struct {
	header
	Server Server   `json:"entrance"`
	Nodes  []string `json:"nodes"`
	// Servers are the API servers that stay.
	Servers []string `json:"servers"`
	CA      string   `json:"ca"`
	// Machine and Address are those of a going node, whose login leads to the servers if nothing else does.
	Machine string `json:"machine"`
	Address string `json:"address"`
}

// FindFallback gives that of an unfinished run which came by the same server, and named all these nodes.
func FindFallback(server Server, nodes []string) (Fallback, bool) {
	for _, f := range load[Fallback](fallbacksFolder) {
		isOther := func(node string) bool { return !slices.Contains(f.Nodes, node) }
		if f.Server.Equals(server) && !slices.ContainsFunc(nodes, isOther) {
			return f, true
		}
	}
	return Fallback{}, false
}

// WriteFallback takes kube-system's UID.
func WriteFallback(cluster string, f Fallback) error {
	f.header = header{version, cluster}
	return store(fallbacksFolder, cluster, f)
}

// RemoveFallback cannot fail: one that stays applies to nothing else.
func RemoveFallback(cluster string) {
	if folder, err := userdir.StatePath(fallbacksFolder); err == nil {
		_ = os.Remove(filepath.Join(folder, fileName(cluster)+".json"))
	}
}
