// Package teardown removes used workers from a cluster, and leaves machines that can join again.
//
// It looks, then plans, then acts: Inspect only reads, NewPlan is a pure function that finds every
// blocker, and Apply runs that plan. It proves that a machine is the Node's before it touches it,
// never deletes through a mount, and removes only what Kubernetes made. Every step is idempotent,
// so after an interruption the same calls finish the job.
package teardown
