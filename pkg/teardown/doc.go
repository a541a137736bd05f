// Package teardown removes used workers, control planes and whole clusters, and leaves machines
// that are fit to join or to install on.
//
// It looks, then plans, then acts: Inspect, InspectCluster and InspectHost only read, NewPlan is a
// pure function that finds every blocker, and Apply looks again and runs that plan. It proves that a
// machine is the cluster's before it touches it, and checks that with every call it makes there. It
// never deletes through a mount, never costs etcd its quorum, and removes only what Kubernetes made.
// Every step is idempotent, so after an interruption the same calls finish the job.
package teardown
