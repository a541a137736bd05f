package repair

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// apply gives a copy of the draft with the new credential, and with the new CA where the job has one.
func (j job) apply(draft *kubeconfig.Draft, certificate, key []byte) (trial, error) {
	name := j.verdict.Result.Name
	credential := mend.One(kubeconfig.KindUser, "take the new certificate and its key",
		mend.Embed("client-certificate", certificate), mend.Embed("client-key", key),
		mend.Remove("client-certificate"), mend.Remove("client-key"))
	next := trial{draft: draft.Clone()}
	for _, change := range slices.Concat(j.caChanges, credential) {
		config, err := next.draft.Config()
		if err != nil {
			return trial{}, err
		}
		err = next.apply(config, name, change, atAnotherCluster(config, name, change.Kind))
		if err != nil {
			return trial{}, refuse(fmt.Errorf("%w: %w", errNotEditable, err), "write that entry out in full, without YAML anchors")
		}
	}
	return next, nil
}

// atAnotherCluster names a context that shares the entry, and for whose cluster the old certificate may be right.
func atAnotherCluster(config *kubeconfig.Config, name string, kind kubeconfig.Kind) string {
	for _, other := range sharers(config, name, kind) {
		if !share(config, name, other, kubeconfig.KindCluster) {
			return other
		}
	}
	return ""
}

// label tells the contexts of a folder apart, which mostly have one name.
func (r *Renewal) label(j job) string {
	if len(r.batches) == 1 {
		return j.verdict.Result.Name
	}
	return fmt.Sprintf("%s (%s)", j.verdict.Result.File, j.verdict.Result.Name)
}

// briefLife is below any life that a cluster's own signer grants by default.
const briefLife = 30 * 24 * time.Hour

func (r *Renewal) describe(j job, edits []string, shown *Plan) {
	label := r.label(j)
	who := j.subject()
	ask := "make a new key, and ask for a certificate"
	if j.waiting != "" {
		ask = fmt.Sprintf("collect the request %s, for a certificate", j.waiting)
	}
	groups := "no group"
	if len(who.Groups) > 0 {
		groups = fmt.Sprintf("the groups %q", who.Groups)
	}
	shown.step(label, fmt.Sprintf("%s with the name %q and %s", ask, who.Name, groups))
	approver := cmp.Or(j.approver, "an administrator")
	if approver == j.name {
		shown.step(label, j.name+" asks and approves")
	} else {
		shown.step(label, fmt.Sprintf("%s asks, and %s approves", j.name, approver))
	}
	for _, what := range edits {
		shown.step(label, what)
	}
	// Beside a token, a login shows nothing of the certificate.
	isProved := j.verdict.Accepted && j.verdict.Evidence.Credential.Token == ""
	if who.IsPowerful() && !isProved {
		const format = "only the file says that its owner is %s, which has great power in a cluster"
		shown.Warnings = append(shown.Warnings, Step{label, fmt.Sprintf(format, who)})
	}
	life := j.Old.NotAfter.Sub(j.Old.NotBefore).Round(time.Hour)
	if life < briefLife && r.policy.ValidFor == 0 {
		const format = "the old certificate was issued for %.0f hours, but the new one lasts as long as the cluster " +
			"grants, unless you give --valid-for"
		shown.Warnings = append(shown.Warnings, Step{label, fmt.Sprintf(format, life.Hours())})
	}
}
