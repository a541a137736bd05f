// Package tunnel gives one command a way to a private API server, and to pods and hosts beside it:
// loopback listeners, and a kubeconfig overlay that names them. [Open] a [Scope], start the command
// with [Scope.Environ], and close the scope once the command has exited. Further contexts, each
// behind its own bastion, are [Options.Others].
//
// The listeners live in the calling process, so no port outlasts it, and lead only where they were
// asked to. Other users of the machine can reach them. Unless it is flattened, the overlay holds no
// credentials. TLS is verified as the kubeconfig says, against the server's own name, and the user's
// files are never edited.
package tunnel
