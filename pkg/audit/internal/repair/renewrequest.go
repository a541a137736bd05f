package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-belay/belay/internal/hint"
	"github.com/kubectl-belay/belay/pkg/audit/internal/csr"
	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

// Requested is what came of a renewal. Give its Drafts to kubeconfig.Commit, and then call Finish.
type Requested struct {
	// Plan has a step for each new certificate, and in Left the contexts that got none.
	Plan
	// Waiting are the requests that an administrator must approve. The same renewal then collects them.
	Waiting []Waiting

	done []csr.Renewal
}

// Waiting is a CertificateSigningRequest that is not approved yet.
type Waiting struct {
	// Subject is the context, as in a Step.
	Subject string
	Request string
	// User is the name and the groups that it asks for.
	User string
}

// Finish removes the copies of the keys that were kept for a later run.
func (r *Requested) Finish() {
	for _, renewal := range r.done {
		renewal.Forget()
	}
}

// Request sends the requests, collects their certificates, and proves each against its server. It
// writes no kubeconfig. It fails only if ctx ends.
func (r *Renewal) Request(ctx context.Context) (*Requested, error) {
	result := &Requested{Plan: Plan{surveyor: r.surveyor}}
	for _, b := range r.batches {
		draft := b.draft
		var proofs []proof
		for _, j := range b.jobs {
			next, err := r.request(ctx, b, j, trial{draft: draft})
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			r.record(result, j, next, err)
			if err == nil {
				draft = next.draft
				proofs = append(proofs, proof{context: j.verdict.Result.Name})
			}
		}
		if len(proofs) > 0 {
			result.Drafts = append(result.Drafts, draft)
		}
		for _, p := range proofs {
			p.source = asDrafted(b.source, draft)
			result.proofs = append(result.proofs, p)
		}
	}
	return result, nil
}

func (r *Renewal) record(result *Requested, j job, t trial, err error) {
	switch {
	case err == nil:
		end := t.verdict.Result.Expiries.ClientCertificate.UTC().Format("2006-01-02 15:04 UTC")
		result.step(r.label(j), fmt.Sprintf("the server takes the new certificate of %s, until %s", j.subject(), end))
		result.done = append(result.done, j.Renewal)
	case errors.Is(err, csr.ErrNotApproved):
		key, _ := j.Waiting() // request has just saved it
		result.Waiting = append(result.Waiting, Waiting{r.label(j), key.Request, j.subject().String()})
	default:
		result.leaveUnrenewed(j.verdict, err)
	}
}

func (r *Renewal) request(ctx context.Context, b batch, j job, t trial) (trial, error) {
	key, err := j.Key()
	if err != nil {
		return t, refuse(fmt.Errorf("the new key cannot be kept: %w", err), checkStateFolder)
	}
	order := csr.Order{Key: key, For: j.subject(), Life: r.policy.ValidFor, Approve: j.approver != ""}
	certificate, err := j.client.Obtain(ctx, order)
	if err == nil {
		err = r.checkAlone(ctx, j, offer{ca: j.ca, certificate: certificate, key: key.PEM})
	}
	if err != nil {
		return t, r.explain(j, key, err)
	}
	next, err := j.apply(t.draft, certificate, key.PEM)
	if err != nil {
		return t, err
	}
	next.verdict, err = r.surveyor.One(ctx, asDrafted(b.source, next.draft), j.verdict.Result.Name)
	if err != nil {
		return t, err
	}
	fault := next.verdict.Cause()
	if fault != nil {
		const format = "the certificate is issued, but the context still fails, with %s: %s"
		return t, refuse(fmt.Errorf(format, fault.Code, fault.Message), byHand(*fault))
	}
	return next, nil
}

// checkAlone tries the certificate without the context's token, which could make up for it.
func (r *Renewal) checkAlone(ctx context.Context, j job, o offer) error {
	o.isUnchecked = j.verdict.Evidence.Insecure && len(j.caChanges) == 0
	alone, err := auditWith(ctx, r.surveyor, j.verdict.Evidence, o)
	if err != nil {
		return err
	}
	fault := alone.Cause()
	seenAs := cmp.Or(diagnose.Reviewed(alone.Evidence).Name, j.subject().Name)
	switch {
	case fault != nil && fault.IsAboutCredential():
		issuer := certs.Name(certs.Parse(o.certificate)[0].Issuer)
		const format = "%w: its signer, %q, gave a certificate that fails with %s: %s"
		return fmt.Errorf(format, csr.ErrRefused, issuer, fault.Code, fault.Message)
	case fault != nil:
		const format = "the certificate is issued, but cannot be proved, because of %s: %s"
		return refuse(fmt.Errorf(format, fault.Code, fault.Message), byHand(*fault))
	case seenAs != j.subject().Name:
		return refuse(fmt.Errorf("the server takes the new certificate for %q", seenAs),
			"a gateway logs in under its own name; point the context at an API server itself")
	}
	return nil
}

func (r *Renewal) explain(j job, key csr.Key, err error) error {
	byHand := diagnose.IssueByHand(j.verdict.Evidence)
	switch {
	case errors.Is(err, csr.ErrNotApproved), hint.Of(err) != "":
		return err
	case errors.Is(err, csr.ErrNotSigned):
		waited := r.surveyor.Options.Timeout.Round(time.Millisecond)
		return refuse(fmt.Errorf("the request %s is approved, but nothing signed it within %s", key.Request, waited),
			"once kube-controller-manager runs and has the CA's key, the same command collects it; else "+byHand)
	case errors.Is(err, csr.ErrRefused):
		j.Forget()
		return refuse(err, "ask the cluster's administrator why; the next renew makes a new request. Or "+byHand)
	}
	return refuse(fmt.Errorf("the request %s failed: %w", key.Request, err), "if the cluster will not take it, "+byHand)
}
