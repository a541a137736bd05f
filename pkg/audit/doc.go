// Package audit checks each context of a kubeconfig against its live server, names the root
// cause of whatever would stop kubectl, and plans repairs. A context that kubectl can use has no
// error; one that it cannot use has an error with a stable [Code].
//
// It compares keys, not names. It asks without credentials first, and sends none to a server
// that failed verification. It runs a credential plugin only where [Options] allow it. It writes
// no kubeconfig: [Run] gives reports, and [PlanFix], [PlanPrune], [PlanImport] and [PlanRenew] lead to
// drafts, which the caller commits. Only a renewal's Request changes anything: it sends
// CertificateSigningRequests, and keeps their keys in Belay's state folder until they are used.
package audit
