// Command kubectl-bastion is the `kubectl bastion` plugin.
package main

import (
	"os"

	"github.com/kubectl-belay/belay/plugins/bastion"
)

func main() {
	os.Exit(bastion.Main(os.Args[1:]))
}
