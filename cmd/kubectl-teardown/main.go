// Command kubectl-teardown is the `kubectl teardown` plugin.
package main

import (
	"os"

	"github.com/kubectl-belay/belay/plugins/teardown"
)

func main() {
	os.Exit(teardown.Main(os.Args[1:]))
}
